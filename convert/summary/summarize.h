#pragma once

#include "convert/steps/schedule.h"
#include "convert/timeline/timeline.h"
#include "protos/summary.pb.h"

namespace stepscope {

struct Trail;

// How many of the slowest steps a summary explains.
inline constexpr int kSlowStepsKept = 5;

// Charges each instant of a segment once, to whatever held the loop up. All that lies outside
// `steps` is left out, but for I/O totals. If there is a `trail`, it is filled too.
proto::Summary Summarize(const Timeline& timeline, const Schedule& schedule, StepRange steps = {},
                         Trail* trail = nullptr);

}  // namespace stepscope

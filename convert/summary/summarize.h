#pragma once

#include "convert/steps/schedule.h"
#include "convert/timeline/timeline.h"
#include "protos/summary.pb.h"

namespace stepscope {

// How many of the slowest steps a summary explains.
inline constexpr int kSlowStepsKept = 5;

// Charges each instant of a segment once, to whatever held the loop up.
proto::Summary Summarize(const Timeline& timeline, const Schedule& schedule);

}  // namespace stepscope

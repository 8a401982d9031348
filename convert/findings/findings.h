#pragma once

#include <vector>

#include "convert/files/survey.h"
#include "convert/findings/steady_state.h"
#include "protos/report.pb.h"

namespace stepscope {

// What to fix in one rank's steps, the largest gain first.
std::vector<Report::Finding> FindBottlenecks(const SteadyState& steady, const IoSurvey& io);

}  // namespace stepscope

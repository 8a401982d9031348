// The report's lists of steps, phases, ops, kernels and loaders.
#pragma once

#include <span>

#include "convert/findings/steady_state.h"
#include "protos/report.pb.h"

namespace stepscope {

void AddStepRows(const proto::Summary& summary, Report& report);
void AddPhases(const SteadyState& steady, Report& report);
void AddOpRows(const SteadyState& steady, Report& report);
void AddLoaders(const SteadyState& steady, Report& report);
void AddKernelRows(std::span<const proto::Summary> ranks, Report& report);

}  // namespace stepscope

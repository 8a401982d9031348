#pragma once

#include "convert/report/build_report.h"
#include "protos/diff.pb.h"

namespace stepscope {

Diff Compare(RunSummary before_run, RunSummary after_run);

// Whether both have steps, and no rank of either has failed.
bool IsOfGoodRuns(const Diff& diff);

// Whether a step has grown by more than that share of itself, and not just by noise.
bool IsSlowerBy(const Diff& diff, double share);

}  // namespace stepscope

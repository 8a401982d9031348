#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "convert/recording/layout.h"
#include "convert/recording/segmenter.h"
#include "convert/report/build_report.h"
#include "profiler/collector/detail_schedule.h"
#include "profiler/journal/format.h"

namespace stepscope {

struct CollectorOptions {
  DetailMode detail = DetailMode::kAuto;
  int64_t stop_after_steps = 0;  // Zero: never.
  Segmenter::Limits segment_limits;
};

// Turns a running job's journals into segments and summaries, and steers its detail windows.
// `wait_for_end` sleeps for at most the time given, and returns whether the job is over. Returns
// the whole run, even what a full disk kept it from saving.
absl::StatusOr<RunSummary> Collect(const RunFolder& run, journal::Control& control,
                                   const CollectorOptions& options,
                                   absl::FunctionRef<bool(Nanos)> wait_for_end);

}  // namespace stepscope

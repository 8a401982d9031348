// What is known of the loader or tf.data pipeline that a culprit runs in, and what changing its
// settings would bring.
#pragma once

#include <cstdint>
#include <optional>

#include "convert/analysis/findings/culprits.h"
#include "convert/analysis/findings/restarted_workers.h"
#include "convert/analysis/findings/steady_state.h"

namespace stepscope {

struct WorkerForecast {
  // The fewest workers that come close to the best step. Zero if more of them would not help.
  int workers = 0;
  double step_ns = 0;
  bool limited_by_cores = false;
  // Set if the workers would leave too few cores for the threads that share each op. How much the
  // ops gain from those threads is not known, so the step may be as long as `worst_step_ns`.
  int op_threads_left = 0;
  double worst_step_ns = 0;
};

// What a culprit does in a tf.data pipeline.
enum class StageWork : uint8_t {
  kSendsToDevice,
  kRunsPyDataset,
  kRunsPython,
  kReads,
  kUsesAllCores,
  kOther,
};

struct LoaderFacts {
  std::optional<StageWork> stage;  // Absent outside tf.data.
  bool wrapped_by_keras = false;
  // Only a producer's largest culprit has a forecast, so that the advice is given once.
  std::optional<WorkerForecast> with_more_workers;
  std::optional<double> step_with_prefetch_ns;  // For a pipeline that does not end in a prefetch.
  std::optional<ColdStart> cold_start;
};

LoaderFacts LoaderFactsOf(const SteadyState& steady, const Culprit& culprit);

}  // namespace stepscope

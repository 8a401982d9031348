#include "convert/analysis/findings/loader_facts.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/match.h"
#include "convert/analysis/findings/replay.h"
#include "convert/model/frameworks.h"
#include "convert/model/symbols.h"

namespace stepscope {
namespace {

constexpr int kMaxAdvisedWorkers = 256;
// A number of workers is enough once its step is within this factor of the best.
constexpr double kCloseEnough = 1.05;
// More workers are advised only if they shorten the step to this part of it.
constexpr double kWorthwhile = 0.95;

// Returns how many cores each of the model's ops keeps busy.
int CoresOfOps(const SteadyState& steady) {
  const proto::Segment& segment = steady.summary().segment();
  if (segment.uses_device()) return 1;
  return std::max(1, std::min(OpThreadsOf(steady.summary()), segment.cores()));
}

WorkerForecast ForecastWorkers(const SteadyState& steady, uint32_t producer) {
  const int cores = std::max(1, steady.summary().segment().cores());
  const int op_cores = CoresOfOps(steady);
  const double ops_ns = steady.PerStep(steady.category_ns()[proto::KERNEL_CPU]);
  // The recorded CPU time leaves out the ops' own threads.
  const double floor_ns = steady.CpuFloorNs() + ops_ns * (op_cores - 1) / cores;
  const int now = steady.summary().producers(static_cast<int>(producer)).workers();
  const double model_error_ns = steady.step_ns() - ReplayNs(steady);
  const auto replayed = [&](int workers) {
    return std::max(ReplayNs(steady, {.workers = {{producer, workers}}}) + model_error_ns,
                    RemainingWorkNs(steady, {}));
  };
  const auto step_with = [&](int workers) { return std::max(replayed(workers), floor_ns); };
  const int most = std::max(kMaxAdvisedWorkers, now + 1);
  const double with_most_ns = replayed(most);
  const double best_ns = std::max(with_most_ns, floor_ns);
  WorkerForecast forecast{.limited_by_cores = floor_ns > kCloseEnough * with_most_ns};
  if (best_ns > kWorthwhile * steady.step_ns()) return forecast;
  forecast.workers = *std::ranges::partition_point(
      std::views::iota(now + 1, most + 1),
      [&](int count) { return step_with(count) > kCloseEnough * best_ns; });
  forecast.step_ns = step_with(forecast.workers);
  const auto threads_beside = [&](int workers) { return std::clamp(cores - workers, 1, op_cores); };
  if (const int left = threads_beside(forecast.workers); left < op_cores) {
    forecast.op_threads_left = left;
    forecast.worst_step_ns =
        std::max(forecast.step_ns, with_most_ns + ops_ns * (threads_beside(now) - left) / left);
  }
  return forecast;
}

// A pipeline may feed any framework, and TensorFlow and JAX may be fed by PyTorch's loader.
bool IsInPipeline(const proto::Summary& summary, const Culprit& culprit) {
  if (!IsBatchWait(culprit.category)) return false;
  if (culprit.producer) return absl::StrContains(ProducerOf(summary, culprit).name(), kPipeline);
  return absl::StrContains(culprit.subject, kPipeline) ||
         summary.segment().framework() != proto::PYTORCH;
}

// Returns that of the stage which runs `function`, or zero if none does.
int ParallelismOf(const proto::Segment& segment, const proto::Frame& function) {
  for (const proto::Stage& stage : segment.stages()) {
    if (stage.function().function() == function.function() &&
        stage.function().file() == function.file()) {
      return stage.parallelism();
    }
  }
  return 0;
}

StageWork StageWorkOf(const proto::Summary& summary, const Culprit& culprit) {
  const bool reads = culprit.category == proto::INPUT_READ;
  if (culprit.path.empty()) return reads ? StageWork::kReads : StageWork::kOther;
  const auto is_named = [&](uint32_t frame, std::string_view part) {
    return absl::StrContains(summary.frames(static_cast<int>(frame)).function(), part);
  };
  if (is_named(culprit.library_call.value_or(culprit.path.back()), "RemoteCall"))
    return StageWork::kSendsToDevice;
  const auto runs_python = [&](const proto::Charge* charge) {
    return !charge->cause().empty() && is_named(*charge->cause().rbegin(), "PyFunc");
  };
  if (std::ranges::any_of(culprit.charges, runs_python)) {
    const auto gets_item = [&](uint32_t frame) { return is_named(frame, "__getitem__"); };
    return std::ranges::any_of(culprit.path, gets_item) ? StageWork::kRunsPyDataset
                                                        : StageWork::kRunsPython;
  }
  if (reads) return StageWork::kReads;
  const int cores = summary.segment().cores();
  const proto::Frame& function = summary.frames(static_cast<int>(culprit.path.back()));
  return cores > 0 && ParallelismOf(summary.segment(), function) >= cores ? StageWork::kUsesAllCores
                                                                          : StageWork::kOther;
}

}  // namespace

LoaderFacts LoaderFactsOf(const SteadyState& steady, const Culprit& culprit) {
  const proto::Summary& summary = steady.summary();
  LoaderFacts facts;
  if (IsInPipeline(summary, culprit)) facts.stage = StageWorkOf(summary, culprit);
  if (culprit.producer && culprit.category == proto::PREFETCH_STARTUP)
    facts.cold_start = ColdStartOf(steady, *culprit.producer);
  if (!culprit.producer || !culprit.leads_producer) return facts;
  const uint32_t index = *culprit.producer;
  const proto::Producer& producer = ProducerOf(summary, culprit);
  // Keras wraps whatever it is given in a dataset of this class.
  facts.wrapped_by_keras = absl::StrContains(producer.name(), "ConverterIterableDataset");
  if (facts.stage && producer.workers() == 0) {
    const double gain_ns = ReplayGainNs(steady, {.workers = {{index, 1}}});
    facts.step_with_prefetch_ns = steady.step_ns() - gain_ns;
  } else if (!facts.stage && steady.load(index).batch_ns > 0) {
    facts.with_more_workers = ForecastWorkers(steady, index);
  }
  return facts;
}

}  // namespace stepscope

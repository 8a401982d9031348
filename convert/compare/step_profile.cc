#include "convert/compare/step_profile.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/attribution/code_map.h"
#include "convert/compare/noise.h"
#include "convert/findings/model_scope.h"
#include "convert/findings/steady_state.h"
#include "convert/findings/wording.h"
#include "convert/report/render.h"
#include "convert/timeline/interval.h"
#include "convert/timeline/symbols.h"

namespace stepscope {
namespace {

// With no line, since the edit that is being judged has moved them.
std::string FunctionOf(const proto::Summary& summary, const proto::Charge& charge) {
  const proto::Frame* chosen = BlamedFrame(summary, charge);
  if (chosen == nullptr) return "";
  if (chosen->file().empty() || chosen->file() == kAnnotationFile) return chosen->function();
  return absl::StrCat(chosen->function(), " (", ShortPath(chosen->file()), ")");
}

// The model's own work is compared by its ops and kernels, and where a rank waits says nothing.
void AddFunctions(const SteadyState& steady, StepProfile& profile) {
  std::map<std::string, ByCategory> held;
  const ModelScope model(steady.summary(), steady.totals());
  for (const proto::Charge& charge : steady.totals().charges()) {
    const std::string name = FunctionOf(steady.summary(), charge);
    if (!name.empty() && (!IsKernel(charge.category()) || model.IsOutside(charge)) &&
        charge.category() != proto::COMMUNICATION_STRAGGLER)
      held[name][charge.category()] += charge.ns();
  }
  for (const auto& [name, ns] : held) {
    StepProfile::Part& part = profile.functions[name];
    for (const double amount : ns) part.ms += ToMs(steady.PerStep(amount));
    part.category = CategoryName(static_cast<int>(std::ranges::max_element(ns) - ns.begin()));
  }
}

void AddStepAndCategories(const Report& report, StepProfile& profile) {
  const Report::Overview& overview = report.overview();
  const bool any_steady = overview.steps() > overview.warm_up_steps();
  std::vector<const Report::Step*> steps;
  for (const Report::Step& step : report.steps()) {
    if (step.rank() == overview.rank() && step.warm_up() != any_steady) steps.push_back(&step);
  }
  const auto noise_of = [&](auto ms_of) {
    std::vector<double> series(steps.size());
    std::ranges::transform(steps, series.begin(), ms_of);
    return NoiseOfMean(series);
  };
  profile.side.set_steps(overview.steps() - (any_steady ? overview.warm_up_steps() : 0));
  profile.step = {overview.mean_ms(), "", noise_of(&Report::Step::duration_ms)};
  for (const auto& [category, ms] : overview.category_ms()) {
    const auto ms_of = [&name = category](const Report::Step* step) {
      const auto found = step->category_ms().find(name);
      return found != step->category_ms().end() ? found->second : 0;
    };
    profile.categories[category] = {ms, category, noise_of(ms_of)};
  }
}

// Kernels are recorded only in windows, so each gets its share of the step's time on the device.
void AddOpsAndKernels(const Report& report, StepProfile& profile) {
  const std::string device =
      profile.categories.contains("kernel.tpu") ? "kernel.tpu" : "kernel.gpu";
  const bool on_device = profile.categories.contains(device);
  for (const Report::Op& op : report.ops()) {
    const double ms = on_device ? op.device_ms_per_step() : op.self_ms_per_step();
    if (ms > 0) profile.ops[op.name()] = {ms, on_device ? device : "kernel.cpu"};
  }
  double recorded_ms = 0;
  for (const Report::Kernel& kernel : report.kernels()) recorded_ms += kernel.total_ms();
  if (!on_device || recorded_ms <= 0) return;
  double step_ms = profile.categories[device].ms;
  for (const auto& [name, category] : profile.categories) {
    if (TopLevel(name) == "communication") step_ms += category.ms;
  }
  for (const Report::Kernel& kernel : report.kernels())
    profile.kernels[kernel.name()] = {kernel.total_ms() / recorded_ms * step_ms, device};
}

}  // namespace

StepProfile ProfileOf(RunSummary run) {
  StepProfile profile;
  run.Match();
  const auto stepping = std::ranges::find_if(
      run.ranks, [](const proto::Summary& rank) { return !rank.steps().empty(); });
  if (stepping != run.ranks.end()) {
    proto::Summary rank = *stepping;
    ShareOutExtrapolated(rank);
    AddFunctions(SteadyState(rank), profile);
  }
  const Report report = BuildReport(std::move(run));
  profile.side.set_run(report.run().name());
  *profile.side.mutable_command() = report.run().command();
  profile.side.set_host(report.run().host());
  profile.side.set_rank(report.overview().rank());
  *profile.side.mutable_failed_ranks() = report.run().failed_ranks();
  if (!report.stragglers().empty()) profile.straggler = report.stragglers(0);
  profile.steps_found_by = report.overview().steps_found_by();
  profile.cores = report.run().cores();
  profile.warnings.assign(report.warnings().begin(), report.warnings().end());
  AddStepAndCategories(report, profile);
  if (!HasSteps(report)) profile.side.clear_steps();
  AddOpsAndKernels(report, profile);
  return profile;
}

}  // namespace stepscope

#include "convert/report/verdict.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace stepscope {
namespace {

// A job is healthy if the model gets this much of a step and no one fix would gain this much.
constexpr double kHealthyModelShare = 0.7;
constexpr double kWorrisomeGain = 0.15;

struct Diagnosis {
  absl::string_view category_prefix;
  absl::string_view label;
  absl::string_view time_goes;
};

// The first that matches counts.
constexpr Diagnosis kDiagnoses[] = {
    {"input", "Input-bound", "waiting for batches to be made"},
    {"prefetch.startup", "Input-bound", "starting the loader for each epoch"},
    {"prefetch", "Input-bound", "passing batches from the loader to the loop"},
    {"host.gc", "Host-bound", "garbage collection"},
    {"host.gil", "Host-bound", "waiting for the GIL"},
    {"host.preempted", "Short of cores", "waiting for one"},
    {"host.unobserved", "Unclear", "code that could not be observed"},
    {"host", "Host-bound", "the loop's own code, outside the model's ops"},
    {"launch", "Dispatch-bound", "calling ops rather than running them"},
    {"checkpoint", "Checkpoint-bound", "saving"},
    {"compile", "Compile-bound", "compiling"},
    {"communication", "Communication-bound", "collectives"},
    {"transfer", "Transfer-bound", "copies"},
    {"", "Unclear", "time whose records were lost"},
};

const Diagnosis& DiagnosisOf(absl::string_view category) {
  return *std::ranges::find_if(kDiagnoses, [&](const Diagnosis& diagnosis) {
    return absl::StartsWith(category, diagnosis.category_prefix);
  });
}

}  // namespace

void GiveVerdict(Report& report) {
  Report::Overview& overview = *report.mutable_overview();
  const auto share_where = [&](auto counts) {
    double ms = 0;
    for (const auto& [category, held_ms] : overview.category_ms())
      ms += counts(category) ? held_ms : 0;
    return overview.mean_ms() > 0 ? ms / overview.mean_ms() : 0;
  };
  const double model = share_where([](auto& name) { return absl::StartsWith(name, "kernel"); });
  const std::string model_gets =
      absl::StrCat(FormatShare(model), " of a step goes to the model's ops");
  const auto worst = std::ranges::find(report.findings(), overview.rank(), &Report::Finding::rank);
  const bool has_finding = worst != report.findings().end();

  overview.set_healthy(model >= kHealthyModelShare &&
                       (!has_finding || worst->gain_ms() < kWorrisomeGain * overview.mean_ms()));
  if (overview.healthy()) {
    overview.set_verdict(absl::StrCat("Healthy: ", model_gets, "."));
  } else if (!has_finding) {
    overview.set_verdict(absl::StrCat("No one bottleneck: ", model_gets, "."));
  } else {
    const Diagnosis& diagnosis = DiagnosisOf(worst->category());
    const double share = share_where([&](auto& name) { return &DiagnosisOf(name) == &diagnosis; });
    overview.set_verdict(absl::StrCat(diagnosis.label, ": ", FormatShare(share),
                                      " of a step goes to ", diagnosis.time_goes, "."));
  }
}

}  // namespace stepscope

#include "convert/analysis/findings/fresh_pages.h"

#include <algorithm>

#include "base/interval.h"
#include "convert/analysis/findings/finding.h"
#include "convert/analysis/findings/model_work.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

constexpr double kSmallestFaultShare = 0.1;
// The kernel's time counts only as far as the faults can explain it.
constexpr double kMostNsPerFault = 3 * kMicrosecond;
// After each fork, the loop also has a fault for each page that it writes to.
constexpr double kNotableRestartShare = 0.02;
constexpr double kPageBytes = 4096;

// A file that is mapped anew for each batch has page faults too.
double MappedPagesPerStep(const SteadyState& steady, const IoSurvey& io) {
  const uint32_t trainer = steady.summary().segment().analyzer_state().stepping_process();
  double bytes = 0;
  for (const auto& [key, thread] : io.accounts().threads) {
    if (key.rank == steady.rank() && key.serial == trainer)
      bytes += static_cast<double>(thread.counts.Of(proto::MAPPED_BYTES));
  }
  return steady.PerStep(bytes / kPageBytes);
}

// The reading is of the whole process, so this leaves out all that other work could explain.
double SystemNsPerStep(const SteadyState& steady, double ns_per_second, int threads) {
  const double validation_ns = steady.PerStep(
      static_cast<double>(TotalsOf(steady.summary(), proto::VALIDATION).duration_ns()));
  double ns =
      ns_per_second * (steady.step_ns() + validation_ns) / kSecond - threads * validation_ns;
  for (const Category of_files : {proto::CHECKPOINT, proto::HOST_IO})
    ns -= steady.PerStep(steady.category_ns()[of_files]);
  return std::max(0.0, ns);
}

}  // namespace

void FindFreshPages(const SteadyState& steady, const IoSurvey& io, std::vector<Finding>& found) {
  const std::vector<const proto::Setting*> settings = SettingsNamed(steady, kPageFaultsSetting);
  const double restarts_ns = steady.PerStep(steady.category_ns()[proto::PREFETCH_STARTUP]);
  if (settings.empty() || steady.summary().segment().uses_device() ||
      restarts_ns > kNotableRestartShare * steady.step_ns()) {
    return;
  }
  const double faults = static_cast<double>(settings[0]->count()) * steady.step_ns() / kSecond;
  if (MappedPagesPerStep(steady, io) > faults / 2) return;
  const int threads = std::max(1, OpThreadsOf(steady.summary()));
  const double system_ns =
      SystemNsPerStep(steady, static_cast<double>(settings[0]->cpu_ns()), threads);
  // The threads of an op fault at the same time.
  const double ns = std::min(system_ns, faults * kMostNsPerFault) / threads;
  // Python frees a tensor as it drops the last reference.
  const ByCategory held_ns = SpreadOver(steady, ns, [](int category) {
    return category == proto::KERNEL_CPU || category == proto::HOST_PYTHON;
  });
  if (Total(held_ns) < kSmallestFaultShare * steady.step_ns()) return;
  // Needless work makes large tensors of its own, whose faults would go away with it.
  const auto explains_them = [&](const Finding& other) {
    return IsNeedlessWork(other) && other.HeldNs() > Total(held_ns) / 2;
  };
  if (std::ranges::any_of(found, explains_them)) return;
  Finding& finding = found.emplace_back(steady, FreshPages{faults}, proto::KERNEL_CPU, held_ns);
  AssumeSaving(steady, 1, finding);
}

}  // namespace stepscope

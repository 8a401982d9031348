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

}  // namespace

void FindFreshPages(const SteadyState& steady, std::vector<Finding>& found) {
  const std::vector<const proto::Setting*> settings = SettingsNamed(steady, kPageFaultsSetting);
  const double restarts_ns = steady.PerStep(steady.category_ns()[proto::PREFETCH_STARTUP]);
  if (settings.empty() || steady.summary().segment().uses_device() ||
      restarts_ns > kNotableRestartShare * steady.step_ns()) {
    return;
  }
  const double seconds = steady.step_ns() / kSecond;
  const double faults = static_cast<double>(settings[0]->count()) * seconds;
  double system_ns = static_cast<double>(settings[0]->cpu_ns()) * seconds;
  for (const Category of_files : {proto::CHECKPOINT, proto::HOST_IO})
    system_ns -= steady.PerStep(steady.category_ns()[of_files]);
  // The threads of an op fault at the same time.
  const double ns = std::clamp(system_ns, 0.0, faults * kMostNsPerFault) /
                    std::max(1, OpThreadsOf(steady.summary()));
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

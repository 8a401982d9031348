#include "convert/analysis/summary/device_gaps.h"

#include "convert/analysis/summary/rounding.h"

namespace stepscope {

void DeviceGaps::Explain(const Period& period) {
  // The estimators follow the steps one by one, and must not be given one a second time.
  Period known{period.is_step() ? proto::OUTSIDE_STEPS : period.phase};
  for (const Interval part : period.parts) {
    for (const Interval window : Overlapping(device_.known, part))
      known.parts.push_back(window.Intersect(part));
  }
  if (known.parts.empty()) return;
  Tally& tally = phases_[period.phase];
  tally.known_ns += known.length();
  for (const auto& [id, ns] : charger_.ChargeExposed(known)) tally.time[id] += ns;
}

void DeviceGaps::AddTo(proto::Phase phase, proto::DeviceTotals& totals) const {
  const auto tally = phases_.find(phase);
  if (tally == phases_.end()) return;
  proto::DeviceUse added;
  added.set_known_ns(tally->second.known_ns);
  ByCategory gap_ns{};
  for (proto::Charge& charge : charges_.Charges(tally->second.time)) {
    if (KeepsDeviceBusy(charge.category())) continue;
    gap_ns[charge.category()] += charge.ns();
    added.mutable_causes()->Add(std::move(charge));
  }
  RoundToNs(gap_ns, *added.mutable_gap_ns());
  AddDeviceUse(added, (*totals.mutable_uses())[device_.ordinal]);
}

CriticalPath DeviceGaps::TakeCriticalPath() {
  CriticalPath critical_path = std::move(critical_path_).Finish();
  critical_path.device = device_.ordinal;
  return critical_path;
}

}  // namespace stepscope

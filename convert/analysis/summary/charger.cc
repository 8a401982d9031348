#include "convert/analysis/summary/charger.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace stepscope {

Charger::Charger(LoopView& loop, const DeviceActivity& device, const Estimators& estimators,
                 ChargeTable& charges, CriticalPathBuilder* critical_path,
                 LoopPathTally* loop_paths)
    : loop_(loop),
      device_(device),
      estimators_(estimators),
      charges_(charges),
      critical_path_(critical_path),
      loop_paths_(loop_paths),
      has_opaque_spans_(
          std::ranges::any_of(loop.thread().activity_intervals(), &ActivityInterval::opaque)) {}

PeriodCharges Charger::Charge(const Period& period) {
  if (period.request) return ChargeRequest(period);
  if (period.phase == proto::IDLE) return ChargeIdle(period);
  if (const auto main = MainThreadInPlaceOfLoop(period)) return ChargeOnThread(period, *main);
  hidden_.clear();
  unobserved_ = {};
  for (const Interval part : period.parts) {
    Divide(
        part, device_.busy, &DeviceBusy::interval,
        [&](const DeviceBusy& busy, Interval inside) { ChargeBusy(busy, inside); },
        [&](Interval gap) { ChargeGap(gap); });
  }
  for (const auto& estimator : estimators_) estimator->ShareOut(period, unobserved_);
  for (const auto& [during, charge, ns] : unobserved_.estimates) Add(during, charge, ns);
  for (const HostTime& host : unobserved_.host) ChargeHost(host);
  if (critical_path_ != nullptr) critical_path_->Close(period);

  result_.device_wait_ns += unobserved_.device_wait_ns;
  for (const ByCategory& hidden : {unobserved_.hidden_ns, charges_.Categories(hidden_)})
    std::ranges::transform(result_.hidden, hidden, result_.hidden.begin(), std::plus());
  return std::exchange(result_, {});
}

TimeByCharge Charger::ChargeExposed(const Period& period) {
  finds_hidden_ = false;
  TimeByCharge exposed = Charge(period).exposed;
  finds_hidden_ = true;
  return exposed;
}

void Charger::Add(Interval during, ChargeId charge, double ns, Observation seen, const Work* work) {
  result_.exposed[charge] += ns;
  if (const double share = charges_.ShareOf(proto::COMMUNICATION, charge); share > 0)
    result_.communication.emplace_back(during, ns * share);
  if (critical_path_ != nullptr) critical_path_->Add(during, charge, ns, seen);
  if (loop_paths_ == nullptr) return;
  if (work != nullptr) {
    loop_paths_->AddLaunched(*work, charge, ns);
  } else {
    loop_paths_->Add(during, charge, ns);
  }
}

void Charger::ChargeBusy(const DeviceBusy& busy, Interval part) {
  const CallSite& site = loop_.device.SiteOf(*busy.work);
  ChargeId charge = 0;
  if (IsTransfer(busy.category)) {
    charge = charges_.IdOfDeviceWork(busy.category, site.stack,
                                     loop_.timeline.symbols->Intern(DescribeCopy(*busy.work)));
  } else if (IsKernel(busy.category)) {
    charge = charges_.IdOfDeviceWork(busy.category, site.stack, site.outer_op);
  } else {
    charge = charges_.IdOfDeviceWork(busy.category, kNoStack, kNoText);
  }
  Add(part, charge, Length(part), {}, busy.work);
  unobserved_.observed_busy_ns += Length(part);
  if (!finds_hidden_) return;
  for (int category = 0; busy.hides.any() && category < kCategoryCount; ++category) {
    if (busy.hides[category]) result_.hidden[category] += Length(part);
  }
  Divide(
      part, loop_.device.waits(), &DeviceWait::interval,
      [&](const DeviceWait&, Interval waited) { result_.device_wait_ns += Length(waited); },
      [&](Interval worked) {
        ChargeHost({worked, DeviceVisibility::kIdle, /*exposed=*/0, /*hidden=*/1});
      });
}

void Charger::ChargeGap(Interval gap) {
  if (!loop_.timeline.has_device()) return ChargeOrPutAside({gap, DeviceVisibility::kNoDevice});
  Divide(
      gap, device_.known, std::identity(),
      [&](Interval /*known*/, Interval idle) { ChargeOrPutAside({idle, DeviceVisibility::kIdle}); },
      [&](Interval unknown) { ChargeOrPutAside({unknown, DeviceVisibility::kBlind}); });
}

// A trace has a gap for each kernel, so time that needs no estimate is not stored.
void Charger::ChargeOrPutAside(const HostTime& host) {
  if (!request_thread_ && (host.visibility == DeviceVisibility::kBlind || has_opaque_spans_)) {
    unobserved_.host.push_back(host);
  } else {
    ChargeHost(host);
  }
}

void Charger::ChargeHost(const HostTime& host) {
  pieces_.clear();
  if (request_thread_) {
    ExplainRequest(host.interval);
  } else {
    loop_.explainer.Explain(host.interval, pieces_);
  }
  for (Piece& piece : pieces_) {
    piece.cause.visibility = host.visibility;
    const ChargeId charge = charges_.IdOf(piece.cause);
    if (host.exposed > 0) Add(piece.during, charge, piece.ns * host.exposed, piece.seen);
    if (host.hidden > 0) hidden_[charge] += piece.ns * host.hidden;
  }
}

}  // namespace stepscope

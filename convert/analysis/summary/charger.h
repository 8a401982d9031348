// Charges each instant of a period once: to the device while it is busy, and otherwise to what the
// loop does. Where the recording does not show that, the estimators are asked first.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "convert/analysis/estimates/estimator.h"
#include "convert/analysis/summary/critical_path.h"
#include "convert/analysis/summary/loop_path_tally.h"

namespace stepscope {

struct PeriodCharges {
  TimeByCharge exposed;  // What held the period up. It sums to the period's length.
  ByCategory hidden{};   // See Step.hidden_ns.
  double device_wait_ns = 0;
  // When communication held the period up, and for how much of that interval.
  std::vector<std::pair<Interval, double>> communication;
};

class Charger {
 public:
  // `device` is one of the loop's devices. `critical_path` and `loop_paths` may be null.
  Charger(LoopView& loop, const DeviceActivity& device, const Estimators& estimators,
          ChargeTable& charges, CriticalPathBuilder* critical_path,
          LoopPathTally* loop_paths = nullptr);

  // Steps must come in order.
  PeriodCharges Charge(const Period& period);
  // Returns only PeriodCharges::exposed, which spares explaining the host while the device is busy.
  TimeByCharge ChargeExposed(const Period& period);

 private:
  void Add(Interval during, ChargeId charge, double ns, Observation seen = {},
           const Work* work = nullptr);
  void ChargeBusy(const DeviceBusy& busy, Interval part);
  void ChargeGap(Interval gap);
  void ChargeOrPutAside(const HostTime& host);
  void ChargeHost(const HostTime& host);

  // These are in request_charges.cc.
  PeriodCharges ChargeIdle(const Period& period);
  PeriodCharges ChargeRequest(const Period& period);
  std::optional<ThreadIndex> MainThreadInPlaceOfLoop(const Period& period) const;
  PeriodCharges ChargeOnThread(const Period& period, ThreadIndex thread);
  PeriodCharges FinishLegs();
  void ChargeEarlier(const proto::OpenRequest& earlier, Nanos until);
  void ChargeLeg(const RequestLeg& leg, Interval part);
  void ChargeWait(Category category, StackId stack, ChargeId charge, Interval during);
  void ExplainRequest(Interval interval);

  LoopView& loop_;
  const DeviceActivity& device_;
  const Estimators& estimators_;
  ChargeTable& charges_;
  CriticalPathBuilder* critical_path_;
  LoopPathTally* loop_paths_;
  const bool has_opaque_spans_;

  // These belong to the period that is being charged.
  bool finds_hidden_ = true;
  PeriodCharges result_;
  TimeByCharge hidden_;
  UnobservedTime unobserved_;
  Pieces pieces_;
  std::optional<ThreadIndex> request_thread_;  // It stands in for the loop.
};

}  // namespace stepscope

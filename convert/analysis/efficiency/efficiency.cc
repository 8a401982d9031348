#include "convert/analysis/efficiency/efficiency.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "base/interval.h"
#include "convert/analysis/counts/formulas.h"
#include "convert/analysis/counts/heavy_steps.h"
#include "convert/analysis/counts/totals.h"
#include "convert/analysis/summary/event_totals.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

using proto::OpCount;

// MFU is a share of the fastest type's peak among those with this share of the products' FLOPs.
constexpr double kNotableDtypeShare = 0.1;
// The mean step's ops may take this many times as long as the recorded ones. Any more time is that
// of work which was not recorded.
constexpr double kMostStretch = 1.5;
// A rate this many times a peak is more than an error of measurement.
constexpr double kClearlyAbove = 1.1;
constexpr double kNotableExcess = 0.01;  // Of a step.

bool CountsTowardsMfu(const RatedOp& op) {
  return IsProductFamily(op.demand.family) ||
         (op.demand.family == OpCount::OTHER && op.kind().compiled());
}

double ModelFlopsOf(const RatedOp& op) {
  return CountsTowardsMfu(op) ? std::min(op.count->model_flops(), op.demand.flops) : 0;
}

bool WorksOnDevice(const proto::OpCounts& counts) {
  double lead = 0;
  for (const OpCount& row : counts.ops())
    lead += (row.kind().on_device() ? 1 : -1) * (row.flops() + row.bytes());
  return lead > 0;
}

const proto::DeviceProperties& ChargedDevice(const proto::Segment& segment,
                                             const proto::PhaseTotals& totals) {
  const auto& uses = totals.device().uses();
  for (const proto::DeviceProperties& device : segment.devices()) {
    if (uses.contains(device.ordinal()) && uses.at(device.ordinal()).charged()) return device;
  }
  return segment.devices().empty() ? proto::DeviceProperties::default_instance()
                                   : segment.devices(0);
}

class Rater {
 public:
  Rater(const proto::Summary& summary, const proto::PhaseTotals& totals, const StepToRate& step,
        Efficiency& result)
      : summary_(summary), totals_(totals), step_(step), result_(result) {
    for (int category = 0; category < kCategoryCount; ++category)
      in_ops_ns_ += IsKernel(category) ? std::max(0.0, step.category_ns[category]) : 0;
    in_ops_ns_ = std::min(in_ops_ns_, step.ns);
  }

  void Rate(const proto::PhaseTotals& warm_up) {
    const proto::PhaseTotals counted = WithHeavyStepsOfWarmUp(totals_, warm_up);
    result_.counts = CountsPerStep(counted);
    unrecorded_ns_ = ExtraNsOfHeavySteps(counted);
    if (step_.ns <= 0) return;
    result_.roofline.on_device = WorksOnDevice(result_.counts);
    ListRows();
    if (result_.ops.empty()) return;
    ScaleTimes();
    result_.roofline.peaks = on_device()
                                 ? PeaksOfDevice(ChargedDevice(summary_.segment(), totals_))
                                 : PeaksOfProcessor(summary_.segment().processor(), CoresAtWork());
    SettleDtypes();
    Override(summary_.segment().given_peak(), result_.dtype, result_.roofline.peaks);
    for (RatedOp& op : result_.ops) {
      op.roofline_ns = std::min(op.ns, result_.roofline.LeastNs(op.demand));
      op.bound = result_.roofline.BoundOf(op.demand);
      result_.model_flops += ModelFlopsOf(op);
    }
    if (result_.peak_flops_per_second() > 0) DivideStep();
  }

 private:
  bool on_device() const { return result_.roofline.on_device; }

  template <typename Row>
  double RecordedNs(const Row& row) const {
    return on_device() ? row.device_ns() : row.host_ns();
  }

  void ListRows() {
    for (const OpCount& row : result_.counts.ops()) {
      const OpCount::Kind& kind = row.kind();
      if (kind.on_device() != on_device()) continue;
      result_.ops.push_back({&row,
                             {kind.family(), kind.dtype(), row.calls(), row.flops(), row.bytes()},
                             RecordedNs(row)});
    }
    for (const proto::OpChain& chain : result_.counts.chains()) {
      if (chain.on_device() == on_device()) result_.chains.push_back({&chain, RecordedNs(chain)});
    }
    std::ranges::stable_sort(result_.ops, std::greater(), &RatedOp::ns);
    std::ranges::stable_sort(result_.chains, std::greater(), &RatedChain::ns);
  }

  double ListedNs(const proto::OpCounts& counts) const {
    double ns = 0;
    for (const OpCount& row : counts.ops())
      ns += row.kind().on_device() == on_device() ? RecordedNs(row) : 0;
    for (const auto& [name, total] : counts.uncounted())
      ns += std::max(0.0, static_cast<double>(on_device() ? total.total_ns() : total.self_ns()));
    return ns;
  }

  // Returns a recorded step's time in ops that compute nothing. A heavy step has no more of it.
  double UnlistedNs() const {
    const double all_ns =
        on_device()
            ? step_.recorded_kernel_ns
            : SelfNsOf(totals_.ops()) / std::max(1.0, static_cast<double>(totals_.detail_steps()));
    const auto steps = static_cast<double>(totals_.counts().steps());
    return std::max(0.0, all_ns - ListedNs(totals_.counts()) / steps);
  }

  // Recorded times include waits for a core and work on other threads, so they give only shares.
  void ScaleTimes() {
    double counted_ns = 0;
    for (const RatedOp& op : result_.ops) counted_ns += op.ns;
    const double listed_ns = ListedNs(result_.counts);
    const double all_ns = std::max(1.0, listed_ns + UnlistedNs());
    const double measured_ns =
        std::clamp(on_device() ? step_.category_ns[proto::KERNEL_GPU]
                               : step_.category_ns[proto::KERNEL_CPU] - unrecorded_ns_,
                   0.0, in_ops_ns_);
    const double scale = measured_ns / all_ns <= kMostStretch ? measured_ns / all_ns : 1;
    for (RatedOp& op : result_.ops) op.ns *= scale;
    for (RatedChain& chain : result_.chains) chain.ns *= scale;
    overhead_ns_ = on_device() ? 0 : scale * (all_ns - listed_ns);
    uncounted_ns_ = std::max(0.0, in_ops_ns_ - scale * counted_ns - overhead_ns_);
    result_.uncounted_share_of_ops = uncounted_ns_ / std::max(1.0, in_ops_ns_);
  }

  // Several threads may each run ops of their own, and then use more cores than one op has.
  int CoresAtWork() const {
    const proto::Processor& processor = summary_.segment().processor();
    const int allowed = processor.cores() > 0 ? processor.cores() : summary_.segment().cores();
    const int threads = OpThreadsOf(summary_);
    if (threads == 0) return std::max(0, allowed);
    const Roofline one_core{PeaksOfProcessor(processor, 1)};
    double needed_ns = 0;
    for (const RatedOp& op : result_.ops)
      needed_ns += op.demand.family == OpCount::MATMUL ? one_core.ComputeNs(op.demand) : 0;
    const double needed = std::ceil(needed_ns / kClearlyAbove / std::max(1.0, in_ops_ns_));
    return static_cast<int>(
        std::min<double>(std::max(0, allowed), std::max<double>(needed, threads)));
  }

  void SettleDtypes() {
    const Roofline& roofline = result_.roofline;
    const Peaks& peaks = roofline.peaks;
    const proto::DType narrow = peaks.Has(proto::BFLOAT16) ? proto::BFLOAT16 : proto::FLOAT16;
    std::map<proto::DType, double> flops;
    double all_flops = 0;
    for (RatedOp& op : result_.ops) {
      if (!CountsTowardsMfu(op)) continue;
      proto::DType& dtype = op.demand.dtype;
      // Where a compiler does not tell the type, this is the peak that MFU is usually a share of.
      if (dtype == proto::OTHER_TYPE) dtype = on_device() ? narrow : proto::FLOAT32;
      // Not every kernel's name shows that it uses TF32, but its speed may.
      const double took_ns = op.ns > 0 ? op.ns : step_.ns;
      if (dtype == proto::FLOAT32 && peaks.Has(proto::TF32) &&
          roofline.ComputeNs(op.demand) > kClearlyAbove * took_ns) {
        dtype = proto::TF32;
      }
      flops[dtype] += op.demand.flops;
      all_flops += op.demand.flops;
    }
    std::erase_if(flops, [&](const auto& f) { return f.second < kNotableDtypeShare * all_flops; });
    const auto fastest = std::ranges::max_element(flops, {}, [&](const auto& entry) {
      return std::pair(peaks.FlopsPerSecond(entry.first), entry.second);
    });
    if (fastest != flops.end()) result_.dtype = fastest->first;
  }

  void DivideStep() {
    const auto ns_at_peak = [&](double flops) {
      return flops / result_.peak_flops_per_second() * kSecond;
    };
    Losses ns{.outside_ops = step_.ns - in_ops_ns_,
              .latency_bound = overhead_ns_,
              .uncounted = uncounted_ns_};
    double useful_ns = 0;
    double roofline_ns = 0;
    double worst_excess_ns = kNotableExcess * step_.ns;
    for (const RatedOp& op : result_.ops) {
      const double wanted_ns = ns_at_peak(ModelFlopsOf(op));
      // The work of an op with no time of its own was done in the time with no count, or beside
      // whatever else the step did.
      const double own_useful_ns = op.ns > 0 ? std::min(wanted_ns, op.ns)
                                             : TakeFrom(ns.uncounted, ns.outside_ops, wanted_ns);
      useful_ns += own_useful_ns;
      if (op.ns <= 0) continue;
      if (wanted_ns > kClearlyAbove * op.ns && wanted_ns - op.ns > worst_excess_ns) {
        worst_excess_ns = wanted_ns - op.ns;
        result_.above_peak = &op;
      }
      const double needed = NeededShareOf(op);
      const double recomputing_ns = std::min((1 - needed) * op.ns, op.ns - own_useful_ns);
      ns.recomputation += recomputing_ns;
      roofline_ns += needed * op.roofline_ns;
      ns.*LossOf(op) += op.ns - own_useful_ns - recomputing_ns;
    }
    result_.mfu = std::min(1.0, useful_ns / step_.ns);
    result_.roofline_share = roofline_ns / step_.ns;
    result_.losses = {ns.outside_ops / step_.ns,     ns.recomputation / step_.ns,
                      ns.memory_bound / step_.ns,    ns.latency_bound / step_.ns,
                      ns.slow_arithmetic / step_.ns, ns.uncounted / step_.ns};
  }

  // Returns how much of `wanted` the two had.
  static double TakeFrom(double& first, double& second, double wanted) {
    const double of_first = std::min(first, wanted);
    const double of_second = std::min(second, wanted - of_first);
    first -= of_first;
    second -= of_second;
    return of_first + of_second;
  }

  static double NeededShareOf(const RatedOp& op) {
    if (op.kind().recomputed()) return 0;
    return CountsTowardsMfu(op) && op.demand.flops > 0 ? ModelFlopsOf(op) / op.demand.flops : 1;
  }

  // An emulated type is slow arithmetic even where the op's bytes should have bounded it.
  double Losses::* LossOf(const RatedOp& op) const {
    if (op.bound == Bound::kLatency) return &Losses::latency_bound;
    const bool computes = CountsTowardsMfu(op) ? op.bound != Bound::kMemory ||
                                                     !result_.roofline.peaks.Has(op.demand.dtype)
                                               : op.bound == Bound::kCompute;
    return computes ? &Losses::slow_arithmetic : &Losses::memory_bound;
  }

  const proto::Summary& summary_;
  const proto::PhaseTotals& totals_;
  const StepToRate& step_;
  Efficiency& result_;
  double in_ops_ns_ = 0;
  double unrecorded_ns_ = 0;  // In steps far heavier than any with counts.
  double overhead_ns_ = 0;    // In ops that compute nothing.
  double uncounted_ns_ = 0;
};

}  // namespace

void RatedSum::Add(const RatedOp& op) {
  flops += op.demand.flops;
  bytes += op.demand.bytes;
  ns += op.ns;
  roofline_ns += op.roofline_ns;
  ns_by_bound[static_cast<size_t>(op.bound)] += op.ns;
}

Bound RatedSum::bound() const {
  return static_cast<Bound>(std::ranges::max_element(ns_by_bound) - ns_by_bound.begin());
}

std::unique_ptr<const Efficiency> MeasureEfficiency(const proto::Summary& summary,
                                                    const proto::PhaseTotals& steady,
                                                    const proto::PhaseTotals& warm_up,
                                                    const StepToRate& step) {
  auto efficiency = std::make_unique<Efficiency>();
  Rater(summary, steady.counts().steps() > 0 ? steady : warm_up, step, *efficiency).Rate(warm_up);
  return efficiency;
}

}  // namespace stepscope

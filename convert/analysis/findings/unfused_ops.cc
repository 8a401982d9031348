#include "convert/analysis/findings/unfused_ops.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "base/interval.h"
#include "convert/analysis/findings/finding.h"
#include "convert/analysis/findings/model_work.h"

namespace stepscope {
namespace {

// Nearly every eager model has some ops to fuse, and compiling has its price.
constexpr double kSmallestFusionGain = 0.1;
// Fused attention's backward pass has five products where the plain one has four.
constexpr double kFusedBackwardWork = 1.25;
constexpr char kPlainAttentionOp[] = "aten::_scaled_dot_product_attention_math";

void AddChain(const RatedChain& rated, double fixed_ns, UnfusedChains& sum) {
  if (sum.longest == nullptr) sum.longest = rated.chain;
  KeepBestSite(rated.chain->site(), sum.site);
  sum.calls += rated.chain->calls();
  sum.saved_bytes += rated.chain->saved_bytes();
  sum.ns += rated.ns;
  sum.predicted_ns += fixed_ns;
}

// Returns what this job's plain elementwise ops take for their median byte. That allows for caches
// and page faults, and leaves out costly functions such as tanh, whose time fusing does not save.
double StreamingNsPerByte(const Efficiency& efficiency) {
  std::vector<std::pair<double, double>> rates;
  double bytes = 0;
  for (const RatedOp& op : efficiency.ops) {
    if (op.demand.family != proto::OpCount::ELEMENTWISE || op.demand.bytes <= 0) continue;
    rates.emplace_back(op.ns / op.demand.bytes, op.demand.bytes);
    bytes += op.demand.bytes;
  }
  std::ranges::sort(rates);
  double left = bytes / 2;
  for (const auto& [ns_per_byte, weight] : rates) {
    left -= weight;
    if (left <= 0) return ns_per_byte;
  }
  return 0;
}

void FindFusableOps(const SteadyState& steady, std::vector<Finding>& found) {
  const double ns_per_byte = StreamingNsPerByte(steady.efficiency());
  FusableOps fusable;
  for (const RatedChain& rated : steady.efficiency().chains) {
    const proto::OpChain& chain = *rated.chain;
    // An unfused optimizer is a finding of its own.
    if (chain.kind() != proto::OpChain::MEMORY_BOUND || chain.bytes() <= 0 ||
        chain.site().pass() == proto::OpSite::OPTIMIZER) {
      continue;
    }
    const double saved_share = std::min(1.0, chain.saved_bytes() / chain.bytes());
    const double saved_ns = std::min(saved_share * rated.ns, chain.saved_bytes() * ns_per_byte);
    AddChain(rated, rated.ns - saved_ns, fusable);
  }
  const double gain_ns = fusable.ns - fusable.predicted_ns;
  if (gain_ns < kSmallestFusionGain * steady.step_ns()) return;
  PredictGain(
      steady, gain_ns,
      found.emplace_back(steady, fusable, CategoryOfOps(steady), InOps(steady, fusable.ns)));
}

void FindAttentionScores(const SteadyState& steady, std::vector<Finding>& found) {
  const Roofline& roofline = steady.efficiency().roofline;
  if (!roofline.is_complete()) return;
  AttentionScores scores;
  for (const RatedChain& rated : steady.efficiency().chains) {
    const proto::OpChain& chain = *rated.chain;
    if (chain.kind() != proto::OpChain::ATTENTION || rated.ns <= 0) continue;
    const bool is_backward = chain.site().pass() == proto::OpSite::BACKWARD;
    const Demand fused{proto::OpCount::ATTENTION, chain.dtype(), chain.runs(),
                       chain.flops() * (is_backward ? kFusedBackwardWork : 1),
                       std::max(0.0, chain.bytes() - chain.saved_bytes())};
    // Fusing does not cure a type that is emulated.
    if (roofline.peaks.Has(chain.dtype())) AddChain(rated, roofline.AttainableNs(fused), scores);
  }
  if (scores.longest == nullptr) return;
  std::erase_if(found, [](const Finding& finding) {
    return std::holds_alternative<UnfusedAttention>(finding.evidence);
  });
  const double gain_ns = scores.ns - scores.predicted_ns;
  if (gain_ns < kSmallestRooflineGain * steady.step_ns()) return;
  scores.fell_back = TotalsWithOps(steady).ops().contains(kPlainAttentionOp);
  PredictGain(steady, gain_ns,
              found.emplace_back(steady, scores, CategoryOfOps(steady), InOps(steady, scores.ns)));
}

}  // namespace

void FindUnfusedOps(const SteadyState& steady, std::vector<Finding>& found) {
  if (CanBeCompiled(steady)) FindFusableOps(steady, found);
  FindAttentionScores(steady, found);
}

}  // namespace stepscope

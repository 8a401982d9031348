#include "convert/analysis/verdict/verdict.h"

#include <algorithm>
#include <map>
#include <variant>

#include "absl/functional/function_ref.h"
#include "convert/analysis/statistics/device_times.h"

namespace stepscope {
namespace {

// A job is sound if the model gets this much of a step, and no one fault would gain this much.
constexpr double kSoundModelShare = 0.7;
constexpr double kWorrisomeGain = 0.15;
// A cause with a smaller share than this, and than the model, does not make the headline.
constexpr double kHeadlineShare = 0.3;
constexpr double kComputeBoundShare = 0.5;
// A job is healthy if its ops have this much of a step, no finding has a notable gain, and the step
// is near its roofline in the hardware's fast types. Libraries come nearer to it on a processor.
constexpr double kHealthyKernelShare = 0.9;
constexpr double kHealthyOnDevice = 0.55;
constexpr double kHealthyOnProcessor = 0.7;
constexpr double kMostUncounted = 0.2;
// With no roofline, this share of a device's time must multiply in 16 bits or fewer.
constexpr double kHealthyNarrowShare = 0.5;
constexpr double kNotableGain = 0.03;
constexpr double kWorrisomeLateness = 0.1;
// A straggler's own finding gains a little more or less than the others wait, so the wait need only
// be this part of the best gain.
constexpr double kMostOfGain = 0.75;
constexpr double kNotableIdleShare = 0.1;
// In a shorter run, a cost that came once may well come again.
constexpr double kFewestStepsOfOneOff = 20;

Category LimitOf(int category) {
  if (IsQueue(category)) return proto::QUEUE_SOCKET;
  if (IsTransfer(category)) return proto::TRANSFER_TO_DEVICE;
  if (category == proto::PREFETCH_IDLE) return proto::PREFETCH_HANDOFF;
  if (category == proto::COMMUNICATION_TRANSFER) return proto::COMMUNICATION;
  if (category == proto::HOST_BLOCKED || category == proto::HOST_IO)
    return static_cast<Category>(category);
  return FamilyOf(static_cast<Category>(category));
}

double ShareWhere(const SteadyState& steady, absl::FunctionRef<bool(int category)> counts) {
  double ns = 0;
  for (int category = 0; category < kCategoryCount; ++category)
    ns += counts(category) ? std::max(0.0, steady.category_ns()[category]) : 0;
  return steady.step_ns() > 0 ? steady.PerStep(ns) / steady.step_ns() : 0;
}

// Slow code never includes the model's own ops.
bool IsOfOtherOps(const Finding& finding) {
  return finding.category == proto::KERNEL_CPU &&
         std::holds_alternative<SlowCode>(finding.evidence);
}

bool IsOneOff(const Finding& finding) {
  const auto* code = std::get_if<SlowCode>(&finding.evidence);
  return code != nullptr && code->recurrence && code->recurrence->is_one_off &&
         code->recurrence->period_steps >= kFewestStepsOfOneOff;
}

double ModelShare(const SteadyState& steady, std::span<const Finding> findings) {
  double share = ShareWhere(steady, IsKernel);
  for (const Finding& finding : findings) {
    if (IsOfOtherOps(finding)) share -= finding.ShareOfStep();
  }
  return std::max(0.0, share);
}

// The model's own work is no fault, however much faster it might be.
bool IsFault(const Finding& finding) {
  return IsOfOtherOps(finding) || !IsKernel(finding.category);
}

const Finding* WorstFault(std::span<const Finding> findings) {
  const auto worst = std::ranges::find_if(findings, IsFault);
  return worst != findings.end() ? &*worst : nullptr;
}

std::optional<double> RooflineShareOf(const Efficiency& efficiency) {
  if (!efficiency.mfu || !efficiency.roofline.is_complete() ||
      efficiency.uncounted_share_of_ops > kMostUncounted) {
    return std::nullopt;
  }
  return efficiency.roofline_share;
}

bool OpsAreNearTheirBest(const SteadyState& steady, const Verdict& verdict) {
  if (!verdict.roofline_share)
    return verdict.on_device && ShareOfNarrowProducts(steady) >= kHealthyNarrowShare;
  const Efficiency& efficiency = steady.efficiency();
  const Roofline& roofline = efficiency.roofline;
  const double narrow_peak = std::max(roofline.peaks.FlopsPerSecond(proto::FLOAT16),
                                      roofline.peaks.FlopsPerSecond(proto::BFLOAT16));
  return efficiency.peak_flops_per_second() >= narrow_peak &&
         *verdict.roofline_share >= (roofline.on_device ? kHealthyOnDevice : kHealthyOnProcessor);
}

struct Limit {
  Category category = proto::UNATTRIBUTED;
  double share = 0;
};

// Returns the limit with the largest share. One whose findings together gain less than `worst` is
// passed over, as it only fills time that another limit leaves.
Limit LargestLimit(const SteadyState& steady, std::span<const Finding> findings,
                   const Finding& worst) {
  std::map<Category, double> gains_ns;
  for (const Finding& finding : findings)
    gains_ns[LimitOf(finding.category)] += IsFault(finding) ? finding.gain_ns : 0;
  Limit largest;
  for (const Finding& finding : findings) {
    const Category limit = LimitOf(finding.category);
    if (!IsFault(finding) || gains_ns[limit] < worst.gain_ns) continue;
    const double in_categories = ShareWhere(
        steady, [&](int category) { return !IsKernel(category) && LimitOf(category) == limit; });
    // A sync's cost lies in the categories of what follows it.
    const double share = std::max(finding.ShareOfStep(), in_categories);
    if (share > largest.share) largest = {limit, share};
  }
  return largest;
}

}  // namespace

Verdict Judge(const SteadyState& steady, std::span<const Finding> findings,
              std::span<const Straggler> stragglers) {
  const Finding* worst = WorstFault(findings);
  const double best_gain_ns = worst != nullptr ? worst->gain_ns : 0;
  if (!stragglers.empty() &&
      stragglers[0].late.late_ns >=
          std::max(kWorrisomeLateness * steady.step_ns(), kMostOfGain * best_gain_ns)) {
    return {.kind = Verdict::Kind::kStraggler};
  }

  const double model = ModelShare(steady, findings);
  const double unobserved =
      ShareWhere(steady, [](int category) { return category == proto::KERNEL_UNOBSERVED; });
  const bool mostly_unobserved = unobserved > model / 2;
  const bool worrisome = worst != nullptr && best_gain_ns >= kWorrisomeGain * steady.step_ns();
  const bool on_device = steady.category_ns()[proto::KERNEL_GPU] > 0;
  Verdict verdict{.share = model,
                  .on_device = on_device,
                  .roofline_share = RooflineShareOf(steady.efficiency())};
  const auto next = std::ranges::find_if_not(findings, IsOneOff);
  if (next != findings.end() && next->gain_ns >= kNotableGain * steady.step_ns())
    verdict.next = *next;
  if (verdict.next && IsNeedlessWork(*verdict.next) &&
      verdict.next->gain_ns >= kWorrisomeGain * steady.step_ns()) {
    verdict.kind = Verdict::Kind::kNeedlessWork;
    verdict.share = verdict.next->ShareOfStep();
    return verdict;
  }
  if (model - unobserved >= kSoundModelShare && !worrisome) {
    const bool little_is_left = !verdict.next && model - unobserved >= kHealthyKernelShare &&
                                OpsAreNearTheirBest(steady, verdict);
    verdict.kind = little_is_left ? Verdict::Kind::kHealthy : Verdict::Kind::kComputeBound;
    verdict.is_sound = true;
    return verdict;
  }

  if (on_device && !mostly_unobserved && DeviceIdleShare(steady) >= kNotableIdleShare)
    verdict.device_idle_share = DeviceIdleShare(steady);
  const Limit limit = worst != nullptr ? LargestLimit(steady, findings, *worst) : Limit();
  verdict.limit = limit.category;
  const bool limit_counts = limit.share > 0 && (worrisome || !mostly_unobserved);
  if (limit_counts && limit.share >= std::min(kHeadlineShare, model)) {
    verdict.kind = Verdict::Kind::kBottleneck;
    verdict.share = limit.share;
    return verdict;
  }
  if (limit_counts) verdict.limit_share = limit.share;
  if (mostly_unobserved) {
    verdict.kind = Verdict::Kind::kUnobserved;
    verdict.share = unobserved;
  } else {
    verdict.kind = model >= kComputeBoundShare ? Verdict::Kind::kComputeBound
                                               : Verdict::Kind::kNoOneBottleneck;
  }
  return verdict;
}

}  // namespace stepscope

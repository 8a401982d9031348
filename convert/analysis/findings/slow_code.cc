#include "convert/analysis/findings/slow_code.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "base/interval.h"
#include "convert/analysis/findings/finding.h"
#include "convert/analysis/findings/model_work.h"
#include "convert/analysis/summary/compile_reasons.h"

namespace stepscope {
namespace {

constexpr size_t kMaxCulprits = 20;
// A culprit that gains less than this part of its time is hidden behind another bottleneck.
constexpr double kMasked = 0.25;
// A culprit's period is read from its category's time in each step, so it must have most of that.
constexpr double kMostOfCategory = 0.7;
// A step with less than this part of the longest time there has some other, smaller cost.
constexpr double kOfLongestTime = 0.05;
// A shorter call may fall between two stack samples.
constexpr double kSurelySampledNs = 40 * kMillisecond;

WhatIf Without(const SteadyState& steady, const Culprit& culprit) {
  WhatIf what_if;
  for (const proto::Charge* charge : culprit.charges) {
    if (charge->ns() <= 0) continue;
    what_if.removed[charge->category()] += charge->ns() / steady.category_ns()[charge->category()];
    // Waits are divided by the samples of whole fetches, so a culprit's share of the waits is also
    // its share of the producer's work.
    if (charge->has_producer() && IsInput(charge->category())) {
      what_if.work_removed[charge->producer()] +=
          steady.PerStep(charge->ns()) / steady.load(charge->producer()).exposed_ns_per_step;
    }
  }
  what_if.removed[proto::COMPILE] *= 1 - ShareOfOpsInCompiles(steady.totals());
  if (culprit.producer && culprit.category == proto::PREFETCH_STARTUP) {
    if (const std::optional<ColdStart> start = ColdStartOf(steady, *culprit.producer))
      what_if.first_batch_ns[*culprit.producer] = start->later_batch_ns;
  }
  return what_if;
}

// A function may cost more than it holds the loop up for: one that makes batches also delays each
// epoch's first, and part of one on the host may be hidden by the device. Restarting a loader's
// workers also slows their first batches.
double GainLimitNs(const SteadyState& steady, const Culprit& culprit) {
  const bool may_cost_more = IsInput(culprit.category) || culprit.category == proto::HOST_GIL ||
                             culprit.category == proto::PREFETCH_STARTUP ||
                             steady.summary().segment().uses_device();
  return may_cost_more ? steady.step_ns() : steady.PerStep(culprit.ns);
}

// Goes by the steps that have much time in the culprit's category. Absent if other culprits, or the
// chance of being sampled, would decide which those are.
std::optional<Recurrence> RecurrenceOf(const SteadyState& steady, const Culprit& culprit) {
  const double category_ns = steady.category_ns()[culprit.category];
  double least_ns = steady.PerStep(category_ns) / 2;
  for (const ListedStep step : steady.listed_steps())
    least_ns =
        std::max(least_ns, kOfLongestTime * static_cast<double>(TimeIn(step, culprit.category)));
  std::vector<int64_t> slow;
  for (const ListedStep step : steady.listed_steps()) {
    if (static_cast<double>(TimeIn(step, culprit.category)) > least_ns)
      slow.push_back(step.number());
  }
  const auto listed = static_cast<double>(steady.listed_steps().size());
  const double period =
      slow.size() < 2 ? listed
                      : (static_cast<double>(slow.back()) - static_cast<double>(slow.front())) /
                            static_cast<double>(slow.size() - 1);
  const bool sampled =
      TopLevel(CategoryName(culprit.category)) == "host" && culprit.category != proto::HOST_GC;
  if (culprit.ns < kMostOfCategory * category_ns ||
      (sampled && steady.PerStep(culprit.ns) * period < kSurelySampledNs)) {
    return std::nullopt;
  }
  const double times = std::max(1.0, static_cast<double>(slow.size()));
  // A few times close together say nothing about the rest of the run.
  if ((times + 1) * period < listed / 2) return std::nullopt;
  // It may also have run in the steps that are no longer listed.
  if (slow.size() < 2 && std::ssize(steady.listed_steps()) < steady.totals().steps())
    return std::nullopt;
  return Recurrence{period, steady.PerStep(culprit.ns) * listed / times, slow.size() == 1};
}

// Where a library makes the batches all by itself, this is the user's line that asks for them.
const proto::Frame* LineToShow(const proto::Summary& summary, const Culprit& culprit) {
  if (culprit.path.empty()) return nullptr;
  if (culprit.in_library_loop && culprit.caller)
    return &summary.frames(static_cast<int>(*culprit.caller));
  const proto::Frame& own = summary.frames(static_cast<int>(culprit.path.back()));
  if (!culprit.waiter || OriginOf(own.file()) == Origin::kUser) return &own;
  return &summary.frames(static_cast<int>(*culprit.waiter));
}

// Lines are left out, as the line of a function with the most samples differs from rank to rank.
FindingIdentity IdentityOf(const proto::Summary& summary, const Culprit& culprit) {
  FindingIdentity identity{.number = -1};
  const auto add_function = [&](std::optional<uint32_t> index) {
    if (!index) return;
    const proto::Frame& frame = summary.frames(static_cast<int>(*index));
    identity.names.insert(identity.names.end(),
                          {frame.function(), std::string(ShortPath(frame.file()))});
  };
  if (!culprit.path.empty()) add_function(culprit.path.back());
  if (!culprit.in_loop) add_function(culprit.caller);
  if (culprit.IsWholeFunction()) return identity;
  // Whether a rank's collectives could be divided into waiting and transfer makes no difference.
  identity.number =
      IsCommunication(culprit.category) ? proto::COMMUNICATION : FamilyOf(culprit.category);
  if (culprit.IsKnownBySubject()) {
    identity.names.push_back(culprit.subject);
  } else if (culprit.producer && (culprit.path.empty() || !IsInput(culprit.category))) {
    identity.names.push_back(ProducerOf(summary, culprit).name());
  } else {
    add_function(culprit.library_call);
  }
  return identity;
}

// A sync costs the time for which the device is idle after it. That time is charged to whatever the
// host does meanwhile, and to copies while the host stages their data.
ByCategory TimeAfterSync(const SteadyState& steady, double stall_ns) {
  ByCategory ns = SpreadOver(steady, stall_ns, [](int category) {
    return !KeepsDeviceBusy(category) && category != proto::KERNEL_UNOBSERVED;
  });
  // Rounding may leave a fraction of a nanosecond over.
  if (const double rest_ns = stall_ns - Total(ns); rest_ns >= 1)
    ns = Added(ns, SpreadOver(steady, rest_ns, IsTransfer));
  return ns;
}

}  // namespace

void FindSlowCode(const SteadyState& steady, const IoSurvey& io, double min_ns,
                  std::vector<Finding>& found) {
  const proto::Summary& summary = steady.summary();
  const auto add = [&](const Culprit& culprit, const ByCategory& held_ns, WhatIf fix) {
    Finding& finding = found.emplace_back(steady, SlowCode(), culprit.category, held_ns);
    finding.identity = IdentityOf(summary, culprit);
    finding.SetFix(steady, std::move(fix), GainLimitNs(steady, culprit));
    // Work that competes for cores also slows the ops beside it, which the replay does not model.
    finding.gain_is_lower_bound = culprit.category == proto::HOST_GIL ||
                                  (steady.cores_saturated() && IsInput(culprit.category));
    finding.evidence = SlowCode{.culprit = culprit,
                                .line_to_show = LineToShow(summary, culprit),
                                .recurrence = RecurrenceOf(steady, culprit),
                                .masked = finding.gain_ns < kMasked * finding.HeldNs(),
                                .io = FindIoCalls(summary, io, culprit),
                                .loader = LoaderFactsOf(steady, culprit)};
  };

  const CulpritFinder finder(summary, steady.totals());
  std::vector<Culprit> culprits = finder.Find(steady.totals(), min_ns / steady.PerStep(1));
  culprits.resize(std::min(culprits.size(), kMaxCulprits));
  for (const Culprit& culprit : culprits) {
    ByCategory held_ns = culprit.category_ns;
    for (double& ns : held_ns) ns = steady.PerStep(ns);
    add(culprit, held_ns, Without(steady, culprit));
  }
  for (const proto::Sync& sync : steady.device().syncs()) {
    const double stall_ns = steady.PerDeviceStep(sync.stall_ns());
    const ByCategory held_ns = TimeAfterSync(steady, stall_ns);
    if (Total(held_ns) >= min_ns) add(finder.Of(sync), held_ns, {.overlapped_ns = stall_ns});
  }
}

}  // namespace stepscope

#include "convert/findings/findings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "convert/findings/advice.h"
#include "convert/findings/culprits.h"
#include "convert/findings/replay.h"
#include "convert/findings/wording.h"
#include "convert/timeline/interval.h"

namespace stepscope {
namespace {

// Of the step. Anything smaller is hard to tell from sampling noise.
constexpr double kSmallestFinding = 0.02;
// A culprit that gains less than this part of its time is hidden behind another bottleneck.
constexpr double kMasked = 0.25;
constexpr size_t kMaxFindings = 20;
constexpr size_t kMaxAdviceBytes = 500;

WhatIf Without(const SteadyState& steady, const Culprit& culprit) {
  WhatIf what_if;
  for (const proto::Charge* charge : culprit.charges) {
    if (charge->ns() <= 0) continue;
    what_if.removed[charge->category()] += charge->ns() / steady.category_ns()[charge->category()];
    // Waits are shared out by the samples of whole fetches, so a culprit's part in the one is its
    // part in the other.
    if (charge->has_producer() && IsInput(charge->category())) {
      what_if.work_removed[charge->producer()] +=
          steady.PerStep(charge->ns()) / steady.load(charge->producer()).exposed_ns_per_step;
    }
  }
  return what_if;
}

Report::Finding Describe(const SteadyState& steady, const Culprit& culprit, double gain_ns) {
  const proto::Summary& summary = steady.summary();
  const double held_ns = steady.PerStep(culprit.ns);
  Report::Finding finding;
  finding.set_category(CategoryName(culprit.category));
  finding.set_rank(summary.segment().rank());
  finding.set_culprit(FullCulpritName(summary, culprit));
  for (std::string& link : Chain(steady, culprit)) finding.add_chain(std::move(link));
  finding.set_held_ms(ToMs(held_ns));
  finding.set_share_of_step(std::min(1.0, held_ns / steady.step_ns()));
  finding.set_gain_ms(ToMs(gain_ns));
  // Work that competes for cores also slows the ops beside it, which the replay leaves as they are.
  finding.set_gain_is_lower_bound(steady.cores_saturated() && IsInput(culprit.category));
  const absl::string_view caveat = gain_ns < kMasked * held_ns && !IsInput(culprit.category)
                                       ? "Fix the input pipeline first: without this, the loop "
                                         "would only wait longer for batches. "
                                       : "";
  finding.set_advice(Shorten(
      absl::StripAsciiWhitespace(absl::StrCat(caveat, Advise(steady, culprit))), kMaxAdviceBytes));
  if (!culprit.path.empty()) {
    const proto::Frame& frame = summary.frames(static_cast<int>(culprit.path.back()));
    finding.set_file(frame.file());
    finding.set_line(frame.line());
  }
  return finding;
}

}  // namespace

std::vector<Report::Finding> FindBottlenecks(const SteadyState& steady) {
  const proto::PhaseTotals& totals = steady.totals();
  if (totals.duration_ns() <= 0) return {};
  const double smallest_ns = kSmallestFinding * static_cast<double>(totals.duration_ns());
  std::vector<Culprit> culprits = CulpritFinder(steady.summary(), totals).Find(totals, smallest_ns);
  if (culprits.size() > kMaxFindings) culprits.resize(kMaxFindings);

  const double now_ns = ReplayNs(steady);
  std::vector<Report::Finding> findings;
  for (const Culprit& culprit : culprits) {
    // A function may cost more than the wait for it, as it also delays each epoch's first batch.
    const double most_ns =
        IsInput(culprit.category) ? steady.step_ns() : steady.PerStep(culprit.ns);
    const double gain_ns = now_ns - ReplayNs(steady, Without(steady, culprit));
    findings.push_back(Describe(steady, culprit, std::max(0.0, std::min(gain_ns, most_ns))));
  }
  std::ranges::stable_sort(findings, std::greater(), &Report::Finding::gain_ms);
  return findings;
}

}  // namespace stepscope

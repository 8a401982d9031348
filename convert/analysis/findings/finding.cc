#include "convert/analysis/findings/finding.h"

#include <algorithm>
#include <utility>

namespace stepscope {

Finding::Finding(const SteadyState& steady, FindingEvidence evidence, Category category,
                 const ByCategory& held_ns)
    : evidence(std::move(evidence)),
      category(category),
      rank(steady.summary().segment().rank()),
      step_ns(steady.step_ns()) {
  for (int each = 0; each < kCategoryCount; ++each) {
    category_ns[each] =
        std::max(0.0, std::min(held_ns[each], steady.PerStep(steady.category_ns()[each])));
  }
}

void Finding::SetFix(const SteadyState& steady, WhatIf what_if, double limit_ns) {
  fix = std::move(what_if);
  gain_limit_ns = limit_ns;
  gain_ns = std::min(ReplayGainNs(steady, fix), limit_ns);
}

double Finding::ShareOfStep() const { return std::min(1.0, HeldNs() / std::max(1.0, step_ns)); }

bool IsNeedlessWork(const Finding& finding) {
  return std::holds_alternative<AnomalyMode>(finding.evidence) ||
         std::holds_alternative<DenseTable>(finding.evidence) ||
         std::holds_alternative<SlicesInLoop>(finding.evidence) ||
         std::holds_alternative<UncachedDecoding>(finding.evidence) ||
         std::holds_alternative<GrowingSteps>(finding.evidence);
}

ByCategory SpreadOver(const SteadyState& steady, double ns,
                      absl::FunctionRef<bool(int category)> counts) {
  ByCategory parts{};
  for (int category = 0; category < kCategoryCount; ++category)
    parts[category] = counts(category) ? steady.PerStep(steady.category_ns()[category]) : 0;
  if (const double all_ns = Total(parts); all_ns > ns) {
    for (double& part : parts) part = ns * (part / all_ns);
  }
  return parts;
}

}  // namespace stepscope

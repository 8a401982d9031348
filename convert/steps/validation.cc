#include "convert/steps/validation.h"

#include <optional>

namespace stepscope {
namespace {

// Requests of one loader with no learning and no other loader in between.
struct Pass {
  int64_t loader = 0;
  Interval extent;
  bool from_start = false;
  bool grad_off = false;
  bool exhausted = false;
  int batches = 0;
};

bool IsLearning(SpanKind kind) {
  return kind == SpanKind::kBackward || kind == SpanKind::kOptimizerStep ||
         kind == SpanKind::kStepMarker;
}

// Many loops switch gradients off only inside their body, so a pass that starts afresh and takes
// several batches without learning counts too. One that learning follows directly may be the
// gathering of micro-batches, and counts only if it ran to its end with gradients off.
bool IsValidation(const Pass& pass, bool learning_follows) {
  if (learning_follows) return pass.grad_off && pass.from_start && pass.exhausted;
  if (pass.grad_off) return pass.batches > 0;
  return pass.from_start && (pass.batches > 1 || (pass.exhausted && pass.batches > 0));
}

}  // namespace

std::vector<Interval> FindValidation(const Spans& spans, Interval window) {
  std::vector<Interval> found;
  std::optional<Pass> pass;
  const auto finish = [&](Nanos next_activity, bool learning_follows) {
    if (pass && IsValidation(*pass, learning_follows)) {
      // A pass that was broken off is still working on its last batch.
      const Interval extent{pass->extent.begin, pass->exhausted ? pass->extent.end : next_activity};
      if (const Interval inside = extent.Intersect(window); !inside.empty())
        found.push_back(inside);
    }
    pass.reset();
  };

  Nanos covered = 0;
  for (const SpanIndex span : spans.indices()) {
    const SpanKind kind = spans.kind(span);
    const bool starts = kind == SpanKind::kLoaderStart;
    const Interval interval = spans.interval(span);
    if (interval.begin < covered) continue;
    if (IsLearning(kind)) finish(interval.begin, true);
    if (!starts && kind != SpanKind::kLoaderNext) continue;
    covered = interval.end;

    const int64_t loader = spans.Number(span, Attribute::kObject);
    if (starts || !pass || pass->loader != loader) {
      finish(interval.begin, false);
      pass = Pass{.loader = loader, .extent = interval, .from_start = starts};
    }
    pass->extent.end = interval.end;
    if (starts) continue;
    pass->grad_off = spans.Flag(span, Attribute::kGradOff);
    pass->exhausted = spans.Flag(span, Attribute::kRaised);
    pass->batches += pass->exhausted ? 0 : 1;
  }
  finish(window.end, false);
  return found;
}

}  // namespace stepscope

#include "convert/analysis/steps/evaluations.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "convert/model/code_map.h"

namespace stepscope {
namespace {

// Blocks also average weights or log them. Calls of modules have no spans once the optimizer steps,
// so samples tell which blocks make any.
class ModelCallFinder {
 public:
  // The model may have so little of a block's time that only some of its runs have a sample there.
  ModelCallFinder(const Track& thread, const Symbols& symbols)
      : thread_(thread), symbols_(symbols) {
    for (const SpanIndex span : thread.spans.indices()) {
      if (thread.spans.kind(span) == SpanKind::kNoGrad && !calling_.contains(SiteOf(span)) &&
          CallsModel(thread.spans.interval(span))) {
        calling_.insert(SiteOf(span));
      }
    }
  }

  // Returns the time from the first to the last of `blocks` whose function calls the model.
  Interval HullOf(const std::vector<SpanIndex>& blocks) {
    const Spans& spans = thread_.spans;
    absl::flat_hash_set<TextId> callers;
    for (const SpanIndex block : blocks) {
      if (calling_.contains(SiteOf(block))) callers.insert(spans.name(block));
    }
    Interval hull{kForever, 0};
    for (const SpanIndex block : blocks) {
      if (callers.contains(spans.name(block))) hull = hull.Hull(spans.interval(block));
    }
    return hull;
  }

 private:
  using Site = std::pair<TextId, int64_t>;  // A function and a line.

  Site SiteOf(SpanIndex block) const {
    return {thread_.spans.name(block), thread_.spans.Number(block, Attribute::kObject)};
  }

  bool CallsModel(Interval interval) {
    const auto from = [&](Nanos time) {
      return std::ranges::lower_bound(thread_.samples, time, {}, &Sample::time);
    };
    return std::any_of(from(interval.begin), from(interval.end),
                       [&](const Sample& sample) { return IsInModule(sample.stack); });
  }

  bool IsInModule(StackId stack) {
    const auto [entry, added] = in_module_.try_emplace(stack);
    if (added && stack != kNoStack) {
      entry->second = std::ranges::any_of(symbols_.Frames(stack), [&](const Frame& frame) {
        return RoleOf(symbols_.text(frame.file), symbols_.text(frame.function)) == Role::kModule;
      });
    }
    return entry->second;
  }

  const Track& thread_;
  const Symbols& symbols_;
  absl::flat_hash_map<StackId, bool> in_module_;
  absl::flat_hash_set<Site> calling_;
};

// A shorter call, as of a teacher in every few steps, is more likely a part of the training. The
// rest of its own step may include a save, so it need only outlast that or the step before.
bool OutlastsAStep(Interval candidate, Interval extent, std::span<const Nanos> ends) {
  const size_t step = std::ranges::upper_bound(ends, candidate.begin) - ends.begin();
  const auto length_of = [&](size_t i) {
    return (i < ends.size() ? ends[i] : extent.end) - (i > 0 ? ends[i - 1] : extent.begin);
  };
  return candidate.length() > length_of(step) - candidate.length() ||
         (step > 0 && candidate.length() > length_of(step - 1));
}

}  // namespace

std::vector<Interval> FindEvaluations(const Track& thread, const Symbols& symbols, Interval extent,
                                      std::span<const Nanos> ends) {
  const Spans& spans = thread.spans;
  ModelCallFinder model_calls(thread, symbols);
  std::vector<Interval> found;
  std::vector<SpanIndex> blocks;  // Since the model last learnt.
  const auto finish = [&](Nanos time) {
    std::erase_if(blocks, [&](SpanIndex block) { return spans.interval(block).end > time; });
    if (blocks.empty()) return;
    const Interval candidate = model_calls.HullOf(blocks).Intersect(extent);
    if (!candidate.empty() && OutlastsAStep(candidate, extent, ends)) found.push_back(candidate);
    blocks.clear();
  };
  Nanos busy_until = 0;
  for (const SpanIndex span : spans.indices()) {
    const SpanKind kind = spans.kind(span);
    const Interval interval = spans.interval(span);
    const bool learns = kind == SpanKind::kBackward || kind == SpanKind::kOptimizerStep;
    if (learns || kind == SpanKind::kStepMarker || kind == SpanKind::kRollout)
      finish(interval.begin);
    if (learns || kind == SpanKind::kFetch) busy_until = std::max(busy_until, interval.end);
    if (kind == SpanKind::kNoGrad && interval.begin >= busy_until) blocks.push_back(span);
  }
  finish(kForever);
  return found;
}

}  // namespace stepscope

#pragma once

#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "base/interval.h"
#include "convert/model/symbols.h"
#include "profiler/journal/vocabulary.h"

namespace stepscope {

using SpanIndex = uint32_t;

// The spans of one track, as columns, ordered by begin with enclosing spans first. An instant is a
// span of no length, and one that is still open ends at kForever.
class Spans {
 public:
  using Attributes = std::span<const AttributeWord>;

  SpanIndex Add(SpanKind kind, TextId name, Interval interval, Attributes attributes = {});
  void SetKind(SpanIndex span, SpanKind kind) { kinds_[span] = kind; }
  void SetEnd(SpanIndex span, Nanos end) { intervals_[span].end = end; }
  void AddAttributes(SpanIndex span, Attributes attributes);
  // Restores the order, for sources that do not promise it.
  void Sort();
  void Shift(Nanos by);

  SpanIndex size() const { return static_cast<SpanIndex>(kinds_.size()); }
  auto indices() const { return std::views::iota(SpanIndex{0}, size()); }
  // Returns the indices of the spans that begin inside `interval`.
  std::ranges::iota_view<SpanIndex, SpanIndex> BeginningIn(Interval interval) const;

  SpanKind kind(SpanIndex span) const { return kinds_[span]; }
  TextId name(SpanIndex span) const { return names_[span]; }
  Interval interval(SpanIndex span) const { return intervals_[span]; }
  Attributes attributes(SpanIndex span) const {
    return Attributes(words_).subspan(word_ranges_[span].first, word_ranges_[span].count);
  }

  // If a span has the attribute twice, as from its begin and its end, the later value wins.
  std::optional<uint64_t> Find(SpanIndex span, Attribute key) const {
    const WordRange range = word_ranges_[span];
    for (uint32_t i = range.first + range.count; i-- > range.first;) {
      if (words_[i].key() == key) return words_[i].value();
    }
    return std::nullopt;
  }
  // Returns zero if the span lacks the attribute.
  int64_t Number(SpanIndex span, Attribute key) const {
    return static_cast<int64_t>(Find(span, key).value_or(0));
  }
  bool Flag(SpanIndex span, Attribute key) const { return Number(span, key) != 0; }

 private:
  struct WordRange {
    uint32_t first = 0;
    uint32_t count = 0;
  };

  std::vector<SpanKind> kinds_;
  std::vector<TextId> names_;
  std::vector<Interval> intervals_;
  std::vector<WordRange> word_ranges_;
  std::vector<AttributeWord> words_;
};

// Whether a call has returned normally, and lies whole inside its segment.
inline bool Completed(const Spans& spans, SpanIndex call) {
  return spans.interval(call).end != kForever && !spans.Flag(call, Attribute::kRaised) &&
         !spans.Flag(call, Attribute::kClipped);
}

// Whether a span is a wait for the result of work that JAX has queued.
inline bool AwaitsResult(const Spans& spans, SpanIndex span) {
  return spans.kind(span) == SpanKind::kRuntime && spans.Flag(span, Attribute::kOpaque);
}

}  // namespace stepscope

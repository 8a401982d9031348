#include "convert/timeline/spans.h"

#include <algorithm>
#include <utility>

namespace stepscope {

SpanIndex Spans::Add(SpanKind kind, TextId name, Interval interval, Attributes attributes) {
  const SpanIndex span = size();
  kinds_.push_back(kind);
  names_.push_back(name);
  intervals_.push_back(interval);
  word_ranges_.emplace_back();
  AddAttributes(span, attributes);
  return span;
}

void Spans::AddAttributes(SpanIndex span, Attributes attributes) {
  if (attributes.empty()) return;
  WordRange& range = word_ranges_[span];
  // A span's words lie together, so they move to the back if others have come since.
  if (range.first + range.count != words_.size()) {
    const uint32_t first = std::exchange(range.first, words_.size());
    for (uint32_t i = 0; i < range.count; ++i) words_.push_back(words_[first + i]);
  }
  words_.insert(words_.end(), attributes.begin(), attributes.end());
  range.count += attributes.size();
}

void Spans::Sort() {
  const auto precedes = [](Interval a, Interval b) {
    return a.begin != b.begin ? a.begin < b.begin : a.end > b.end;
  };
  if (std::ranges::is_sorted(intervals_, precedes)) return;
  const auto all = indices();
  std::vector<SpanIndex> order(all.begin(), all.end());
  std::ranges::stable_sort(order, precedes, [&](SpanIndex span) { return interval(span); });
  Spans sorted;
  for (const SpanIndex span : order) {
    sorted.Add(kind(span), name(span), interval(span), attributes(span));
  }
  *this = std::move(sorted);
}

void Spans::Shift(Nanos by) {
  for (Interval& interval : intervals_) interval = {interval.begin + by, interval.end + by};
}

std::ranges::iota_view<SpanIndex, SpanIndex> Spans::BeginningIn(Interval interval) const {
  const auto first_from = [&](Nanos time) {
    const auto found = std::ranges::lower_bound(intervals_, time, {}, &Interval::begin);
    return static_cast<SpanIndex>(found - intervals_.begin());
  };
  return std::views::iota(first_from(interval.begin),
                          first_from(std::max(interval.begin, interval.end)));
}

std::optional<uint64_t> Spans::Find(SpanIndex span, Attribute key) const {
  for (const AttributeWord word : std::views::reverse(attributes(span))) {
    if (word.key() == key) return word.value();
  }
  return std::nullopt;
}

}  // namespace stepscope

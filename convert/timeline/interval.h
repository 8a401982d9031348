#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <ranges>

namespace stepscope {

// A duration, or a moment in Unix time.
using Nanos = int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr Nanos kForever = INT64_MAX;

constexpr double ToMs(double ns) { return ns / kMillisecond; }

// [begin, end)
struct Interval {
  Nanos begin = 0;
  Nanos end = 0;

  bool empty() const { return end <= begin; }
  Nanos length() const { return empty() ? 0 : end - begin; }
  bool Contains(Interval other) const { return begin <= other.begin && other.end <= end; }
  Interval Intersect(Interval other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  bool operator==(const Interval&) const = default;
};

// The items that overlap `query`, out of sorted ones that do not overlap each other.
template <std::ranges::random_access_range Items, typename IntervalOf = std::identity>
auto Overlapping(const Items& items, Interval query, IntervalOf interval_of = {}) {
  const auto first = std::ranges::partition_point(
      items, [&](Interval item) { return item.end <= query.begin; }, interval_of);
  const auto last = std::ranges::partition_point(
      first, std::ranges::end(items),
      [&](Interval item) { return !query.empty() && item.begin < query.end; }, interval_of);
  return std::ranges::subrange(first, last);
}

}  // namespace stepscope

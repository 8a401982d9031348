#pragma once

#include <algorithm>
#include <vector>

namespace stepscope {

// Always one of `values`, the lower where it falls between two. They are not empty.
template <typename Value>
Value Quantile(std::vector<Value> values, double fraction) {
  const auto place =
      values.begin() + static_cast<ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

// Of two, the one with less is the usual one.
template <typename Items, typename ValueOf = std::identity>
auto LowerMedian(const Items& items, ValueOf value_of = {}) {
  std::vector<std::decay_t<std::invoke_result_t<ValueOf, decltype(*items.begin())>>> values;
  values.reserve(items.size());
  for (const auto& item : items) values.push_back(std::invoke(value_of, item));
  return Quantile(std::move(values), 0.5);
}

template <typename Items, typename ValueOf>
auto UpperMedian(const Items& items, ValueOf value_of) {
  return -LowerMedian(items, [&](const auto& item) { return -std::invoke(value_of, item); });
}

}  // namespace stepscope

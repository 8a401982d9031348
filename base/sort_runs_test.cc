#include "base/sort_runs.h"

#include <gtest/gtest.h>

#include <random>

namespace stepscope {
namespace {

TEST(SortRuns, AgreesWithAStableSort) {
  std::mt19937 random(5);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::pair<int, int>> items(random() % 400);
    const unsigned run_length = 1 + random() % 100;
    int key = 0;
    int place = 0;
    for (auto& item : items) {
      key = static_cast<int>(random() % run_length == 0 ? random() % 50 : key + random() % 2);
      item = {key, place++};
    }
    auto expected = items;
    std::ranges::stable_sort(expected, {}, &std::pair<int, int>::first);
    SortRuns(items, &std::pair<int, int>::first);
    ASSERT_EQ(items, expected);
  }
}

}  // namespace
}  // namespace stepscope

#include "convert/analysis/statistics/trends.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>

#include "base/quantile.h"
#include "convert/analysis/statistics/levels.h"
#include "convert/analysis/summary/buckets.h"

namespace stepscope {
namespace {

using Block = proto::StepBucket;
using Blocks = std::span<const Block>;

constexpr int64_t kMaxListedBlocks = 400;
// A block has several steps, so that a short cycle such as a small epoch evens out.
constexpr int64_t kFewestStepsInBlock = 4;
// A change is at least this large, and lasts for so many blocks.
constexpr double kSmallestChange = 1.1;
constexpr size_t kShortestLevel = 8;
constexpr size_t kMaxChanges = 10;
// Recording a step's ops makes it up to this many times as long.
constexpr double kMostCostOfDetail = 2;

// Returns the steady steps in order, in blocks.
std::vector<Block> BlocksOf(const SteadyState& steady) {
  const auto& buckets = steady.summary().buckets();
  std::vector<Block> blocks;
  std::ranges::copy_if(buckets, std::back_inserter(blocks),
                       [](const Block& b) { return b.count() > 0; });
  const auto& steps = steady.listed_steps();
  const int64_t size =
      std::max({kFewestStepsInBlock, std::ssize(steps) / kMaxListedBlocks,
                blocks.empty() ? 0 : std::min<int64_t>(blocks[0].count(), std::ssize(steps) / 32)});
  for (int64_t i = 0; i < std::ssize(steps); ++i) {
    if (i % size == 0) blocks.emplace_back();
    AddToBucket(steps[i], blocks.back());
  }
  return blocks;
}

double MeanNs(const Block& block) {
  return std::reduce(block.category_ns().begin(), block.category_ns().end(), 0.0) /
         static_cast<double>(block.count());
}

double UsualNs(Blocks blocks, int category) {
  return LowerMedian(blocks, [&](const Block& block) {
    return static_cast<double>(TimeIn(block, category)) / static_cast<double>(block.count());
  });
}

// Returns the listed steps whose numbers are at least `first` and below `end`.
auto ListedBetween(const SteadyState& steady, int64_t first, int64_t end) {
  const auto from = [&](int64_t number) {
    return std::ranges::lower_bound(steady.listed_steps(), number, {}, &ListedStep::number);
  };
  return std::ranges::subrange(from(first), from(std::max(first, end)));
}

// Returns the step in two neighbouring blocks that best divides the old level from the new one, or
// nothing if those steps are no longer listed.
std::optional<int64_t> FirstChangedStep(const SteadyState& steady, const Block& before,
                                        const Block& after, double before_ns, double after_ns) {
  const auto& steps = steady.listed_steps();
  if (steps.empty() || before.first_number() < steps[0].number()) return std::nullopt;
  std::pair<int64_t, int64_t> best{0, before.first_number()};
  int64_t balance = 0;
  for (const ListedStep step :
       ListedBetween(steady, before.first_number(), after.first_number() + after.count())) {
    const auto ns = static_cast<double>(step.duration_ns());
    balance += std::abs(ns - before_ns) < std::abs(ns - after_ns) ? 1 : -1;
    best = std::max(best, {balance, step.number() + 1});
  }
  return best.second;
}

bool IsMostlyInDetail(const SteadyState& steady, Blocks level) {
  const int64_t first = level.front().first_number();
  const int64_t end = level.back().first_number() + level.back().count();
  return 2 * std::ranges::count_if(ListedBetween(steady, first, end), &ListedStep::has_ops) >
         end - first;
}

StepTimeChange ChangeBetween(const SteadyState& steady, Blocks before, Blocks after) {
  const double before_ns = LowerMedian(before, MeanNs);
  const double after_ns = LowerMedian(after, MeanNs);
  const auto first = FirstChangedStep(steady, before.back(), after.front(), before_ns, after_ns);
  StepTimeChange change{first.value_or(after.front().first_number()), !first, before_ns, after_ns};
  for (int category = 0; category < kCategoryCount; ++category) {
    const double ns = UsualNs(after, category) - UsualNs(before, category);
    if (after_ns > before_ns ? ns <= change.category_change_ns : ns >= change.category_change_ns)
      continue;
    change.category = static_cast<Category>(category);
    change.category_change_ns = ns;
  }
  return change;
}

}  // namespace

std::vector<StepTimeChange> FindStepTimeChanges(const SteadyState& steady) {
  const std::vector<Block> blocks = BlocksOf(steady);
  std::vector<double> means;
  std::ranges::transform(blocks, std::back_inserter(means), MeanNs);
  std::vector<size_t> edges = FindLevelShifts(means, kSmallestChange, kShortestLevel);
  // If a run keeps changing, only its largest changes are reported.
  for (double ratio = kSmallestChange; edges.size() > kMaxChanges;)
    edges = FindLevelShifts(means, ratio *= kSmallestChange, kShortestLevel);
  edges.insert(edges.begin(), 0);
  edges.push_back(blocks.size());
  const auto level = [&](size_t i) {
    return Blocks(blocks).subspan(edges[i], edges[i + 1] - edges[i]);
  };
  std::vector<StepTimeChange> changes;
  for (size_t i = 1; i + 1 < edges.size(); ++i) {
    const StepTimeChange change = ChangeBetween(steady, level(i - 1), level(i));
    const auto [shorter, longer] = std::minmax(change.before_ns, change.after_ns);
    const bool slows = change.after_ns > change.before_ns;
    const bool is_our_doing = longer < kMostCostOfDetail * shorter &&
                              IsMostlyInDetail(steady, level(slows ? i : i - 1)) &&
                              !IsMostlyInDetail(steady, level(slows ? i - 1 : i));
    if (longer >= kSmallestChange * shorter && change.category_change_ns != 0 && !is_our_doing)
      changes.push_back(change);
  }
  return changes;
}

std::vector<MemoryPoint> MemoryOfSteps(const SteadyState& steady, bool on_device) {
  std::vector<MemoryPoint> points;
  for (const Block& block : BlocksOf(steady)) {
    const int64_t bytes = on_device ? block.allocated_bytes() : block.resident_bytes();
    if (bytes > 0)
      points.push_back({static_cast<double>(block.first_number()), static_cast<double>(bytes)});
  }
  return points;
}

}  // namespace stepscope

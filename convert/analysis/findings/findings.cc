#include "convert/analysis/findings/findings.h"

#include <algorithm>
#include <functional>

namespace stepscope {
namespace {

// A smaller share of the step is hard to tell from sampling noise.
constexpr double kSmallestFinding = 0.02;

}  // namespace

std::vector<Finding> FindingsOf(const SteadyState& steady, const IoSurvey& io) {
  if (steady.totals().duration_ns() <= 0) return {};
  const double min_ns = kSmallestFinding * steady.step_ns();
  std::vector<Finding> found;
  FindSlowCode(steady, io, min_ns, found);
  FindSlowKernels(steady, min_ns, found);
  FindLargestKernel(steady, min_ns, found);
  FindRepeatedSetUp(steady, min_ns, found);
  FindQueueing(steady, min_ns, found);
  FindBadSharing(steady, io, min_ns, found);
  FindMisalignedSizes(steady, found);
  FindSmallProducts(steady, found);
  FindSlowLayouts(steady, found);
  FindSlowDtypes(steady, found);
  // Each of these may take the place of a finding before it, or leave some time to one.
  FindUnfusedOps(steady, found);
  FindAnomalyMode(steady, min_ns, found);
  FindDebugSwitches(steady, min_ns, found);
  FindDenseTable(steady, min_ns, found);
  FindSlicesInLoop(steady, found);
  FindUnfusedOptimizer(steady, min_ns, found);
  FindRecomputation(steady, min_ns, found);
  FindUncachedDecoding(steady, min_ns, found);
  FindGrowingSteps(steady, min_ns, found);
  FindFreshPages(steady, io, found);
  FindLargestCost(steady, found);
  std::ranges::stable_sort(found, std::greater(), &Finding::gain_ns);
  return found;
}

}  // namespace stepscope

#include "convert/analysis/findings/recomputation.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "convert/analysis/findings/finding.h"
#include "convert/analysis/findings/model_work.h"
#include "convert/analysis/parts/loop_paths.h"

namespace stepscope {
namespace {

std::string FunctionThatRecomputes(const SteadyState& steady) {
  std::map<std::string_view, double> ns;
  for (const LoopPath& path : LoopPathsOf(steady.summary(), steady.totals())) {
    const auto pass = std::ranges::find(path.calls, PartKind::kBackward, &LoopCall::kind);
    const auto again =
        std::ranges::find(pass, path.calls.end(), PartKind::kRecompute, &LoopCall::kind);
    if (again != path.calls.end()) ns[pass[1].name] += path.ns;
  }
  const auto most = std::ranges::max_element(ns, {}, [](const auto& each) { return each.second; });
  if (most == ns.end() || absl::StrContainsIgnoreCase(most->first, "checkpoint")) return "";
  return std::string(most->first);
}

}  // namespace

void FindRecomputation(const SteadyState& steady, double min_ns, std::vector<Finding>& found) {
  const ByCategory held_ns = TimeInPart(steady, PartKind::kRecompute);
  if (Total(held_ns) < min_ns) return;
  AssumeSaving(steady, 1,
               found.emplace_back(steady, Recomputation{FunctionThatRecomputes(steady)},
                                  LargestCategory(held_ns), held_ns));
}

}  // namespace stepscope

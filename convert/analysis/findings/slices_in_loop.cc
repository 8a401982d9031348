#include "convert/analysis/findings/slices_in_loop.h"

#include <algorithm>

#include "convert/analysis/findings/finding.h"
#include "convert/analysis/findings/model_work.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

// Many models take a few slices, and that is worth no rewrite.
constexpr double kSmallestSlicingShare = 0.1;
constexpr double kFewestSlices = 8;

// The gradient of the whole tensor is either a copy or filled with zeros.
const proto::OpSite* SiteOfSlices(const proto::PhaseTotals& totals) {
  const auto ns_of = [](const proto::OpSite& site) {
    const bool counts = site.pass() == proto::OpSite::BACKWARD && site.has_line() &&
                        (site.op() == "aten::copy_" || site.op() == "aten::fill_");
    return counts ? site.ns() + site.device_ns() : 0;
  };
  const auto most = std::ranges::max_element(totals.op_sites(), {}, ns_of);
  return most != totals.op_sites().end() && ns_of(*most) > 0 ? &*most : nullptr;
}

}  // namespace

void FindSlicesInLoop(const SteadyState& steady, std::vector<Finding>& found) {
  const proto::PhaseTotals& totals = TotalsWithOps(steady);
  const auto nodes = totals.patterns().find(kSliceGradient);
  if (nodes == totals.patterns().end() || totals.detail_steps() <= 0) return;
  const double slices =
      static_cast<double>(nodes->second.calls()) / static_cast<double>(totals.detail_steps());
  const ByCategory held_ns = TimeInPattern(steady, kSliceGradient);
  if (slices < kFewestSlices || Total(held_ns) < kSmallestSlicingShare * steady.step_ns()) return;
  // One gradient of the whole tensor remains, and the op that joins or splits the slices moves as
  // many bytes in the forward pass.
  AssumeSaving(steady, 1 - 2 / slices,
               found.emplace_back(steady, SlicesInLoop{SiteOfSlices(totals), slices},
                                  LargestCategory(held_ns), held_ns));
}

}  // namespace stepscope

#include "convert/analysis/findings/model_work.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "convert/analysis/findings/finding.h"
#include "convert/analysis/parts/loop_paths.h"
#include "convert/analysis/summary/event_totals.h"
#include "convert/model/code_map.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

constexpr double kMostOfWeight = 0.6;

}  // namespace

std::vector<const proto::Setting*> SettingsNamed(const SteadyState& steady, std::string_view name) {
  std::vector<const proto::Setting*> found;
  for (const proto::Setting& setting : steady.summary().settings()) {
    if (setting.name() == name && setting.count() > 0) found.push_back(&setting);
  }
  return found;
}

double BytesOfSettings(const SteadyState& steady, std::string_view name) {
  double bytes = 0;
  for (const proto::Setting* setting : SettingsNamed(steady, name))
    bytes += static_cast<double>(setting->bytes());
  return bytes;
}

ByCategory TimeInPattern(const SteadyState& steady, const char* pattern) {
  ByCategory ns{};
  ns[proto::KERNEL_GPU] = steady.PatternNs(pattern);
  // With a device, the host's time in ops is mostly that of launching them.
  if (steady.category_ns()[proto::KERNEL_GPU] > 0) return ns;
  const proto::PhaseTotals& totals = TotalsWithOps(steady);
  if (const auto found = totals.patterns().find(pattern); found != totals.patterns().end()) {
    const double share =
        static_cast<double>(found->second.self_ns()) / std::max(1.0, SelfNsOf(totals.ops()));
    ns[proto::KERNEL_CPU] =
        std::clamp(share, 0.0, 1.0) * steady.PerStep(steady.category_ns()[proto::KERNEL_CPU]);
  }
  return ns;
}

ByCategory TimeInPart(const SteadyState& steady, PartKind kind) {
  ByCategory ns{};
  for (const LoopPath& path : LoopPathsOf(steady.summary(), steady.totals())) {
    if ((IsKernel(path.category) || path.category == proto::LAUNCH_DISPATCH) &&
        std::ranges::count(path.calls, kind, &LoopCall::kind) > 0) {
      ns[path.category] += path.ns;
    }
  }
  return ns;
}

bool CanBeCompiled(const SteadyState& steady) {
  return SettingsNamed(steady, kDoubleBackwardSetting).empty() &&
         std::ranges::none_of(TotalsWithOps(steady).ops(),
                              [](const auto& op) { return IsDoubleBackwardOp(op.first); });
}

ByCategory Scaled(ByCategory ns, double factor) {
  for (double& each : ns) each *= factor;
  return ns;
}

ByCategory Added(ByCategory ns, const ByCategory& more) {
  std::ranges::transform(ns, more, ns.begin(), std::plus());
  return ns;
}

Category LargestCategory(const ByCategory& ns) {
  return static_cast<Category>(std::ranges::max_element(ns) - ns.begin());
}

WhatIf Removing(const SteadyState& steady, double saving, const Finding& finding) {
  WhatIf fix;
  for (int category = 0; category < kCategoryCount; ++category) {
    if (finding.category_ns[category] <= 0) continue;
    fix.removed[category] =
        saving * finding.category_ns[category] / steady.PerStep(steady.category_ns()[category]);
  }
  return fix;
}

bool IsMostlyIn(const Culprit& culprit, const std::set<const proto::Charge*>& charges) {
  double ns = 0;
  for (const proto::Charge* charge : culprit.charges)
    ns += charges.contains(charge) ? charge->ns() : 0;
  return ns > culprit.ns / 2;
}

void AssumeSaving(const SteadyState& steady, double saving, Finding& finding) {
  finding.SetFix(steady, Removing(steady, saving, finding), saving * finding.HeldNs());
  finding.gain_is_assumed = true;
}

std::vector<uint32_t> MainUserPath(const SteadyState& steady,
                                   absl::FunctionRef<double(const proto::Charge&)> weight) {
  std::vector<std::pair<const proto::Charge*, double>> charges;
  double total = 0;
  for (const proto::Charge& charge : steady.totals().charges())
    total += charges.emplace_back(&charge, weight(charge)).second;
  std::vector<uint32_t> path;
  for (int depth = 0; total > 0; ++depth) {
    std::erase_if(charges, [&](const auto& each) { return each.first->cause_size() <= depth; });
    std::map<uint32_t, double> frames;
    for (const auto& [charge, its_weight] : charges) frames[charge->cause(depth)] += its_weight;
    const auto most = std::ranges::max_element(frames, {}, [](const auto& f) { return f.second; });
    if (most == frames.end() || most->second < kMostOfWeight * total) break;
    const uint32_t frame = most->first;
    if (OriginOf(steady.summary().frames(static_cast<int>(frame)).file()) == Origin::kUser)
      path.push_back(frame);
    std::erase_if(charges, [&](const auto& each) { return each.first->cause(depth) != frame; });
  }
  return path;
}

}  // namespace stepscope

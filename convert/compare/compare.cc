#include "convert/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "convert/compare/step_profile.h"

namespace stepscope {
namespace {

using Changes = google::protobuf::RepeatedPtrField<Diff::Change>;
using Part = StepProfile::Part;

constexpr int kSchemaVersion = 1;
constexpr int kMostChanges = 200;
// Of a step. A smaller change is rounding, however steady the steps are.
constexpr double kResolution = 0.001;

class Comparison {
 public:
  Comparison(const StepProfile& before, const StepProfile& after)
      : before_(before), after_(after) {}

  Diff::Change OfStep() const {
    return ChangeOf("step", before_.step, after_.step, before_.step.noise_ms, after_.step.noise_ms);
  }

  // Only categories are known step by step, so what lies in one is held to its noise.
  void Add(StepProfile::Parts StepProfile::* parts, Changes& changes) const {
    std::set<std::string> names;
    for (const StepProfile* profile : {&before_, &after_}) {
      for (const auto& [name, part] : profile->*parts) names.insert(name);
    }
    for (const std::string& name : names) {
      const Part before = Find(before_.*parts, name);
      const Part after = Find(after_.*parts, name);
      const std::string& category = (after.ms >= before.ms ? after : before).category;
      Diff::Change change =
          ChangeOf(name, before, after, NoiseOf(before_, category), NoiseOf(after_, category));
      change.set_category(category);
      changes.Add(std::move(change));
    }
    std::stable_sort(changes.pointer_begin(), changes.pointer_end(), [](auto* a, auto* b) {
      return std::abs(a->change_ms()) > std::abs(b->change_ms());
    });
    while (changes.size() > kMostChanges) changes.RemoveLast();
  }

 private:
  static Part Find(const StepProfile::Parts& parts, const std::string& name) {
    const auto found = parts.find(name);
    return found != parts.end() ? found->second : Part{};
  }

  static std::optional<double> NoiseOf(const StepProfile& profile, const std::string& category) {
    if (!profile.step.noise_ms) return std::nullopt;
    return Find(profile.categories, category).noise_ms.value_or(0);
  }

  Diff::Change ChangeOf(const std::string& name, const Part& before, const Part& after,
                        std::optional<double> noise_before,
                        std::optional<double> noise_after) const {
    Diff::Change change;
    change.set_name(name);
    change.set_before_ms(before.ms);
    change.set_after_ms(after.ms);
    change.set_change_ms(after.ms - before.ms);
    if (!noise_before || !noise_after) return change;
    // std::hypot would need glibc 2.35.
    const double variance = *noise_before * *noise_before + *noise_after * *noise_after;
    change.set_noise_ms(std::max(std::sqrt(variance), kResolution * before_.step.ms));
    change.set_exceeds_noise(std::abs(change.change_ms()) > change.noise_ms());
    return change;
  }

  const StepProfile& before_;
  const StepProfile& after_;
};

std::string VerdictOn(const Diff::Change& step) {
  const std::string times =
      absl::StrCat(FormatDuration(step.before_ms()), " to ", FormatDuration(step.after_ms()));
  const double ratio = step.after_ms() / std::max(step.before_ms(), 1e-9);
  const std::string amount = absl::StrFormat("%+.1f%%", 100 * (ratio - 1));
  if (!step.has_noise_ms()) {
    return absl::StrCat("Unclear: a step went from ", times, " (", amount,
                        "), but there are too few to tell that from noise.");
  }
  const char* label = !step.exceeds_noise() ? "No clear change" : ratio > 1 ? "Slower" : "Faster";
  return absl::StrCat(label, ": a step went from ", times, " (", amount, "). The noise is ",
                      FormatDuration(step.noise_ms()), ".");
}

std::string VerdictOnStragglers(const StepProfile& before, const StepProfile& after) {
  std::string verdict;
  if (before.straggler)
    absl::StrAppend(&verdict, " Before: ", before.straggler->description(), ".");
  if (after.straggler) absl::StrAppend(&verdict, " After: ", after.straggler->description(), ".");
  return verdict;
}

void AddWarnings(const StepProfile& before, const StepProfile& after, Diff& diff) {
  for (const auto& [label, profile] : {std::pair("Before: ", &before), {"After: ", &after}}) {
    const auto& failed = profile->side.failed_ranks();
    if (!failed.empty())
      diff.add_warnings(label +
                        SayOfRanks({failed.begin(), failed.end()}, "has", "have", "failed."));
  }
  if (before.steps_found_by != after.steps_found_by) {
    diff.add_warnings(absl::StrCat("Steps were found from ", before.steps_found_by, " before and ",
                                   after.steps_found_by, " after, so they may not be alike."));
  }
  if (before.cores != after.cores && before.cores > 0 && after.cores > 0) {
    diff.add_warnings(absl::StrCat("The job had ", CountOf(before.cores, "core"), " before and ",
                                   after.cores, " after."));
  }
  if (before.ops.empty() != after.ops.empty())
    diff.add_warnings("Only one of the runs has ops, so they are not compared.");
  if (before.kernels.empty() != after.kernels.empty())
    diff.add_warnings("Only one of the runs has kernels, so they are not compared.");
  for (const std::string& warning : before.warnings) {
    const bool in_both = std::ranges::count(after.warnings, warning) > 0;
    diff.add_warnings(absl::StrCat(in_both ? "Both: " : "Before: ", warning));
  }
  for (const std::string& warning : after.warnings) {
    if (std::ranges::count(before.warnings, warning) == 0) diff.add_warnings("After: " + warning);
  }
}

}  // namespace

Diff Compare(RunSummary before_run, RunSummary after_run) {
  const StepProfile before = ProfileOf(std::move(before_run));
  const StepProfile after = ProfileOf(std::move(after_run));
  const Comparison comparison(before, after);
  Diff diff;
  diff.set_schema_version(kSchemaVersion);
  *diff.mutable_before() = before.side;
  *diff.mutable_after() = after.side;
  *diff.mutable_step() = comparison.OfStep();
  diff.set_verdict(VerdictOn(diff.step()) + VerdictOnStragglers(before, after));
  comparison.Add(&StepProfile::categories, *diff.mutable_categories());
  comparison.Add(&StepProfile::functions, *diff.mutable_functions());
  if (!before.ops.empty() && !after.ops.empty())
    comparison.Add(&StepProfile::ops, *diff.mutable_ops());
  if (!before.kernels.empty() && !after.kernels.empty())
    comparison.Add(&StepProfile::kernels, *diff.mutable_kernels());
  AddWarnings(before, after, diff);
  return diff;
}

bool IsOfGoodRuns(const Diff& diff) {
  const auto is_good = [](const Diff::Side& side) {
    return side.steps() > 0 && side.failed_ranks().empty();
  };
  return is_good(diff.before()) && is_good(diff.after());
}

bool IsSlowerBy(const Diff& diff, double share) {
  const Diff::Change& step = diff.step();
  return step.change_ms() > share * step.before_ms() &&
         (step.exceeds_noise() || !step.has_noise_ms());
}

}  // namespace stepscope

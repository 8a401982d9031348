#include "convert/analysis/attribution/charge_table.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "convert/model/stored_names.h"

namespace stepscope {
namespace {

bool IsOfIo(Category category) {
  return category == proto::INPUT_READ || category == proto::INPUT_NETWORK ||
         category == proto::HOST_IO || category == proto::CHECKPOINT;
}

proto::Charge::Scope ScopeOf(Category category, const StackFacts& stack) {
  const bool of_ops = category == proto::KERNEL_CPU || category == proto::LAUNCH_DISPATCH;
  if (!of_ops || stack.path == kNoStack) return proto::Charge::ANY;
  if (stack.in_module) return proto::Charge::MODULE;
  return stack.in_model ? proto::Charge::ANY : proto::Charge::OUTSIDE_MODEL;
}

}  // namespace

ChargeId ChargeTable::IdOf(const Cause& cause) {
  auto& recent = recent_[static_cast<size_t>(cause.activity) % recent_.size()];
  if (recent && recent->first == cause) return recent->second;
  const auto [entry, added] = ids_.try_emplace(cause, meanings_.size());
  if (added) meanings_.push_back(Interpret(cause));
  return recent.emplace(*entry).second;
}

ChargeId ChargeTable::IdOfDeviceWork(Category category, StackId stack, TextId subject) {
  const auto [entry, added] = device_ids_.try_emplace({category, stack, subject}, meanings_.size());
  if (added) {
    meanings_.push_back({{ChargeAt(category, stack, symbols_.text(subject))}, {{category, 1}}});
    meanings_.back().charges[0].set_ns(1);
  }
  return entry->second;
}

ChargeId ChargeTable::IdOfExtrapolated(Category category) {
  const auto [entry, added] = extrapolated_ids_.try_emplace(category);
  if (added) {
    proto::Charge charge = ChargeAt(category, kNoStack, "");
    charge.set_extrapolated(true);
    entry->second = AddEstimate(std::move(charge), /*awaited=*/false);
  }
  return entry->second;
}

ChargeId ChargeTable::AddEstimate(proto::Charge charge, bool awaited) {
  charge.set_ns(1);
  meanings_.push_back({{charge}, {{charge.category(), 1}}, /*estimated=*/true, awaited});
  return meanings_.size() - 1;
}

proto::Charge ChargeTable::ChargeAt(Category category, StackId stack, const std::string& subject) {
  proto::Charge charge;
  charge.set_category(category);
  charge.set_subject(subject);
  for (const Frame& frame : symbols_.Frames(stacks_.Read(stack).path))
    charge.add_cause(IndexOf(frame));
  return charge;
}

double ChargeTable::ShareOf(Category category, ChargeId id) const {
  for (const auto& [its_category, fraction] : meanings_[id].categories) {
    if (its_category == category) return fraction;
  }
  return 0;
}

ByCategory ChargeTable::Categories(const TimeByCharge& time) const {
  ByCategory sums{};
  for (const auto& [id, ns] : time) {
    for (const auto& [category, fraction] : meanings_[id].categories)
      sums[category] += ns * fraction;
  }
  return sums;
}

void ChargeTable::SetSubtotals(const TimeByCharge& time, proto::Step& step) const {
  double estimated = 0;
  double awaited_input = 0;
  double awaited_startup = 0;
  for (const auto& [id, ns] : time) {
    const Meaning& meaning = meanings_[id];
    if (meaning.estimated) estimated += ns;
    for (const auto& [category, fraction] : meaning.categories) {
      if (meaning.awaited && IsInput(category)) awaited_input += ns * fraction;
      if (meaning.awaited && category == proto::PREFETCH_STARTUP) {
        awaited_startup += ns * fraction;
      }
    }
  }
  step.set_estimated_ns(std::min<Nanos>(std::llround(estimated), step.duration_ns()));
  step.set_awaited_input_ns(std::llround(awaited_input));
  step.set_awaited_startup_ns(std::llround(awaited_startup));
}

std::vector<proto::Charge> ChargeTable::Charges(const TimeByCharge& time) const {
  std::vector<proto::Charge> charges;
  for (const auto& [id, ns] : time) {
    for (const proto::Charge& unit : meanings_[id].charges) {
      if (ns > 0) charges.emplace_back(unit).set_ns(unit.ns() * ns);
    }
  }
  return charges;
}

CategoryFractions ChargeTable::FractionsOf(const Cause& cause, const StackFacts* stack,
                                           ThreadState state) const {
  const auto [category, may_be_op] = Categorize(cause, stack, state);
  CategoryFractions fractions = {{category, 1}};
  // An annotation tells where the thread was, but not what it did there.
  if (stack != nullptr && stack->is_annotation) stack = nullptr;
  if (may_be_op) subdivide_(cause, stack, state, fractions);
  return fractions;
}

ChargeTable::Meaning ChargeTable::Interpret(const Cause& cause) {
  std::map<std::tuple<Category, StackId, proto::Charge::Scope>, double> fractions;
  std::optional<Frame> waiter = stacks_.Read(cause.waiter).site;
  for (const Share& share : *cause.profile) {
    const StackFacts& stack = stacks_.Read(share.stack);
    if (!waiter && cause.producer != kNoProducer) waiter = stack.loader_caller;
    for (const auto& [category, fraction] : FractionsOf(cause, &stack, share.state)) {
      fractions[{category, stack.path, ScopeOf(category, stack)}] += fraction * share.fraction;
    }
  }
  if (cause.profile->empty()) {
    for (const auto& [category, fraction] : FractionsOf(cause, nullptr, ThreadState::kPython)) {
      fractions[{category, kNoStack, proto::Charge::ANY}] += fraction;
    }
  }

  proto::Charge common;
  common.set_subject(SubjectOf(cause));
  if (cause.producer != kNoProducer) common.set_producer(cause.producer);
  if (waiter) common.set_waiter(IndexOf(*waiter));

  Meaning meaning{.estimated = stepscope::IsEstimated(cause), .awaited = cause.awaited};
  for (const auto& [key, fraction] : fractions) {
    if (fraction <= 0) continue;
    const auto [category, path, scope] = key;
    proto::Charge& charge = meaning.charges.emplace_back(common);
    charge.set_category(category);
    charge.set_scope(scope);
    charge.set_ns(fraction);
    if (IsOfIo(category)) charge.set_io_target(std::string(cause.io_target));
    for (const Frame& frame : symbols_.Frames(path)) charge.add_cause(IndexOf(frame));
    if (meaning.categories.empty() || meaning.categories.back().first != category) {
      meaning.categories.emplace_back(category, 0);
    }
    meaning.categories.back().second += fraction;
  }
  return meaning;
}

std::string ChargeTable::SubjectOf(const Cause& cause) const {
  const std::string& after = symbols_.text(cause.place.after);
  const std::string& before = symbols_.text(cause.place.before);
  if (cause.route == Route::kCall) return std::string(kInCall);
  if (cause.route == Route::kMessage) return std::string(kInMessages);
  if (cause.activity == Activity::kAbsent) return "before or after the training process";
  if (cause.activity == Activity::kStaging) return "preparing copies to the device";
  if (cause.activity == Activity::kOverhead) return "stepscope's switching of the tracer";
  if (cause.activity == Activity::kOpaqueRequest) return absl::StrCat("in ", after);
  if (cause.activity == Activity::kCompile || cause.activity == Activity::kCheckpoint) return after;
  if (!cause.profile->empty() && cause.route != Route::kUnseen) return "";
  if (after.empty())
    return before.empty() ? "in code with no spans" : absl::StrCat("before ", before);
  if (before.empty()) return absl::StrCat("after ", after);
  if (after == before && cause.activity != Activity::kCode) return absl::StrCat("in ", after);
  return absl::StrCat("between ", after, " and ", before);
}

}  // namespace stepscope

#include "convert/summary/trail.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace stepscope {

void TrailBuilder::Add(Interval during, Ledger::Account account, double ns, Sighting seen) {
  if (ns <= 0) return;
  for (const auto& [reason, fraction] : ReasonsOf(account))
    shares_.push_back({during.begin, reason, ns * fraction, seen});
}

void TrailBuilder::Close(const Period& period) {
  JoinShares();
  auto share = shares_.begin();
  for (const Interval part : period.parts) {
    Nanos begin = part.begin;
    for (double laid_ns = 0; share != shares_.end() && share->since < part.end; ++share) {
      laid_ns += share->ns;
      const Nanos end = std::min<Nanos>(part.end, part.begin + std::llround(laid_ns));
      Append({{std::exchange(begin, end), end}, share->reason, share->seen});
    }
  }
  shares_.clear();
}

Trail TrailBuilder::Finish() && {
  // Validation is charged last, wherever it lies.
  const auto begin = [](const Trail::Hold& hold) { return hold.interval.begin; };
  if (!std::ranges::is_sorted(trail_.holds, {}, begin)) std::ranges::sort(trail_.holds, {}, begin);
  return std::move(trail_);
}

// Each category of an account goes to the call path that has most of it.
const TrailBuilder::Fractions& TrailBuilder::ReasonsOf(Ledger::Account account) {
  const auto [entry, added] = reasons_.try_emplace(account);
  if (!added) return entry->second;
  std::map<Category, std::pair<proto::Charge, double>> categories;
  for (proto::Charge& charge : ledger_.Charges({{account, 1}})) {
    auto& [largest, fraction] = categories[charge.category()];
    fraction += charge.ns();
    if (charge.ns() >= largest.ns()) largest = std::move(charge);
  }
  const bool estimated = ledger_.IsEstimated(account);
  for (auto& [category, part] : categories) {
    auto& [charge, fraction] = part;
    charge.clear_ns();
    const auto [known, is_new] =
        indices_.try_emplace({charge.SerializeAsString(), estimated}, trail_.reasons.size());
    if (is_new) trail_.reasons.push_back({std::move(charge), estimated});
    entry->second.emplace_back(known->second, fraction);
  }
  return entry->second;
}

// A wait is shared out by many samples, which would each be a sliver.
void TrailBuilder::JoinShares() {
  const auto key = [](const Share& share) {
    return std::tuple(share.since, share.reason, share.seen.thread);
  };
  std::ranges::sort(shares_, {}, key);
  std::vector<Share> joined;
  for (const Share& share : shares_) {
    if (joined.empty() || key(joined.back()) != key(share)) {
      joined.push_back(share);
      continue;
    }
    joined.back().ns += share.ns;
    joined.back().seen.interval = joined.back().seen.interval.Hull(share.seen.interval);
  }
  shares_ = std::move(joined);
}

void TrailBuilder::Append(const Trail::Hold& hold) {
  if (hold.interval.empty()) return;
  Trail::Hold* last = trail_.holds.empty() ? nullptr : &trail_.holds.back();
  if (last == nullptr || last->interval.end != hold.interval.begin || last->reason != hold.reason ||
      last->seen.thread != hold.seen.thread ||
      last->seen.interval.empty() != hold.seen.interval.empty()) {
    trail_.holds.push_back(hold);
    return;
  }
  last->interval.end = hold.interval.end;
  last->seen.interval = last->seen.interval.Hull(hold.seen.interval);
}

}  // namespace stepscope

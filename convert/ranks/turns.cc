#include "convert/ranks/turns.h"

#include <algorithm>

#include "base/quantile.h"

namespace stepscope {
namespace {

Nanos BeginOf(const Arrival* arrival) { return arrival->interval.begin; }

std::vector<const Arrival*> InOrderOfArrival(const Meeting& meeting) {
  std::vector<const Arrival*> order;
  order.reserve(meeting.arrivals.size());
  for (const Arrival& arrival : meeting.arrivals) order.push_back(&arrival);
  std::ranges::sort(order, {}, BeginOf);
  return order;
}

// Being late counts only for as much as the others lost by it, and not within the clocks' error.
void AddTurns(const Meeting& meeting, const Clocks& clocks, std::vector<Turn>& turns) {
  const std::vector<Nanos> waits = WaitsIn(meeting, clocks);
  for (size_t i = 0; i < waits.size(); ++i) {
    const Arrival& arrival = meeting.arrivals[i];
    const Nanos hidden_ns = std::max<Nanos>(0, arrival.interval.length() - arrival.exposed_ns);
    turns.push_back(
        {arrival.rank, arrival.step, arrival.exposed_ns, std::max<Nanos>(0, waits[i] - hidden_ns)});
  }
  const std::span<Turn> added = std::span(turns).last(waits.size());
  const Nanos usual_wait = UpperMedian(added, &Turn::wait_ns);
  const Arrival& usual = *InOrderOfArrival(meeting)[(waits.size() - 1) / 2];
  for (size_t i = 0; i < added.size(); ++i) {
    const Nanos behind = meeting.arrivals[i].interval.begin - usual.interval.begin;
    if (behind > clocks.ErrorBetween(added[i].rank, usual.rank))
      added[i].late_ns = std::clamp<Nanos>(usual_wait - added[i].wait_ns, 0, behind);
  }
}

}  // namespace

bool TookPlace(const Meeting& meeting, const Clocks& clocks) {
  if (!meeting.holds_all()) return true;
  const auto overlap = [&](const Arrival* earlier, const Arrival* later) {
    return BeginOf(later) <=
           earlier->interval.end + clocks.ErrorBetween(earlier->rank, later->rank);
  };
  const std::vector<const Arrival*> order = InOrderOfArrival(meeting);
  const Arrival* last_to_leave = nullptr;
  for (size_t i = 0; i < order.size(); ++i) {
    const bool meets_earlier = last_to_leave != nullptr && overlap(last_to_leave, order[i]);
    if (!meets_earlier && (i + 1 == order.size() || !overlap(order[i], order[i + 1]))) return false;
    if (last_to_leave == nullptr || last_to_leave->interval.end < order[i]->interval.end)
      last_to_leave = order[i];
  }
  return true;
}

// A rank has not waited for one that came after it left, as a broadcast's root may.
std::vector<Nanos> WaitsIn(const Meeting& meeting, const Clocks& clocks) {
  const std::vector<const Arrival*> order = InOrderOfArrival(meeting);
  std::vector<Nanos> waits;
  waits.reserve(order.size());
  for (const Arrival& arrival : meeting.arrivals) {
    const Nanos left = arrival.interval.end + clocks.ErrorBetween(arrival.rank, order.back()->rank);
    const Arrival* last = std::ranges::upper_bound(order, left, {}, BeginOf)[-1];
    waits.push_back(std::min(BeginOf(last), arrival.interval.end) - arrival.interval.begin);
  }
  return waits;
}

std::vector<Turn> TurnsOf(const Round& round, const Clocks& clocks) {
  std::vector<Turn> parts;
  for (const Meeting& meeting : round) AddTurns(meeting, clocks, parts);
  std::ranges::sort(parts, {}, &Turn::rank);
  std::vector<Turn> turns;
  for (const Turn& part : parts) {
    if (turns.empty() || turns.back().rank != part.rank) turns.push_back({part.rank, part.step});
    turns.back().exposed_ns += part.exposed_ns;
    turns.back().wait_ns += part.wait_ns;
    turns.back().late_ns += part.late_ns;
  }
  if (turns.empty()) return turns;
  // A rank that was itself kept waiting, in a smaller group, only passed the delay on.
  const Nanos usual_wait = UpperMedian(turns, &Turn::wait_ns);
  for (Turn& turn : turns)
    turn.late_ns = std::clamp<Nanos>(usual_wait - turn.wait_ns, 0, turn.late_ns);
  return turns;
}

}  // namespace stepscope

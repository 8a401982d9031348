#include "convert/import/xprof/pooled_ops.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace stepscope::xprof {
namespace {

constexpr std::string_view kEndMark = "end: ";

std::string_view OpOf(const HostEvent& event) { return absl::StripPrefix(event.name(), kEndMark); }

// Returns the ops that do not enclose their own end mark, and those marks, in time order.
std::vector<EventIndex> LooseEnds(const HostEvents& events) {
  std::vector<bool> is_loose(events.all().size());
  for (EventIndex index = 0; index < events.all().size(); ++index) {
    const HostEvent& event = events[index];
    is_loose[index] = event.is_xla_op || IsEndMark(event);
    if (IsEndMark(event) && event.parent != kNoEvent && events[event.parent].name() == OpOf(event))
      is_loose[index] = is_loose[event.parent] = false;
  }
  std::vector<EventIndex> loose;
  for (EventIndex index = 0; index < is_loose.size(); ++index) {
    if (is_loose[index]) loose.push_back(index);
  }
  std::ranges::stable_sort(loose, {},
                           [&](EventIndex index) { return events[index].interval.begin; });
  return loose;
}

}  // namespace

bool IsEndMark(const HostEvent& event) { return absl::StartsWith(event.name(), kEndMark); }

std::map<EventIndex, Interval> FindPooledOps(const HostEvents& events) {
  if (events.lists().xla_ops.empty()) return {};
  const std::vector<EventIndex> loose = LooseEnds(events);
  absl::flat_hash_map<std::string_view, std::deque<EventIndex>> under_way;
  absl::flat_hash_map<EventIndex, Nanos> ends;
  for (const EventIndex index : loose) {
    std::deque<EventIndex>& ops = under_way[OpOf(events[index])];
    if (!IsEndMark(events[index])) {
      ops.push_back(index);
    } else if (!ops.empty()) {
      ends[ops.front()] = events[index].interval.end;
      ops.pop_front();
    }
  }
  std::map<EventIndex, Interval> pooled;
  Nanos busy_until = 0;
  for (const EventIndex index : loose) {
    const auto end = ends.find(index);
    if (end == ends.end() || end->second <= std::max(busy_until, events[index].interval.end))
      continue;
    pooled[index] = {std::max(busy_until, events[index].interval.begin), end->second};
    busy_until = end->second;
  }
  return pooled;
}

}  // namespace stepscope::xprof

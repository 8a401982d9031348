#include "convert/import/xprof/iterators.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "convert/import/xprof/stage_names.h"

namespace stepscope::xprof {

Iterators::Iterators(const HostEvents& events) : events_(events) {
  std::vector<EventIndex> feeds;
  std::vector<EventIndex> requests;
  for (const EventIndex index : events.lists().stages) {
    const HostEvent& event = events[index];
    if (event.id()) by_id_[*event.id()].push_back(index);
    if (IsFeed(event)) feeds.push_back(index);
    if (!event.details->parent_id) requests.push_back(index);
  }
  for (auto& [id, its_own] : by_id_)
    std::ranges::sort(its_own, {}, [&](EventIndex index) { return events[index].interval.begin; });
  std::vector<Interval> feeding;
  for (const EventIndex feed : feeds) {
    ends_on_devices_.insert(KeyOfStage(EndOf(feed)));
    feeding.push_back(events[feed].interval);
  }
  feeding = Union(std::move(feeding));
  for (const EventIndex request : requests) {
    const HostEvent& event = events[request];
    // A strategy's thread asks ahead of the feeds. Otherwise each feed makes its own request.
    const bool feed_requests =
        absl::StartsWith(events.threads()[event.thread].name, "tf_data_multi_device") ||
        2 * Covered(feeding, event.interval) > event.interval.length();
    if (feed_requests && !IsOnDevice(request)) feed_requests_.push_back(request);
  }
}

std::optional<EventIndex> Iterators::ConsumerOf(EventIndex stage) const {
  const auto found = events_[stage].details->parent_id
                         ? by_id_.find(*events_[stage].details->parent_id)
                         : by_id_.end();
  if (found == by_id_.end()) return std::nullopt;
  const std::vector<EventIndex>& requests = found->second;
  const auto later =
      std::ranges::upper_bound(requests, events_[stage].interval.begin, {},
                               [&](EventIndex index) { return events_[index].interval.begin; });
  return later != requests.begin() ? *(later - 1) : *later;
}

const HostEvent& Iterators::EndOf(EventIndex stage) const {
  for (int depth = 0; depth < kMaxStageDepth; ++depth) {
    const std::optional<EventIndex> consumer = ConsumerOf(stage);
    if (!consumer) break;
    stage = *consumer;
  }
  return events_[stage];
}

bool Iterators::IsOnDevice(EventIndex stage) const {
  return !ends_on_devices_.empty() && ends_on_devices_.contains(KeyOfStage(EndOf(stage)));
}

}  // namespace stepscope::xprof

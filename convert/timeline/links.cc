#include "convert/timeline/links.h"

#include <algorithm>

namespace stepscope {
namespace {

auto BeginIn(const Timeline& timeline) {
  return [&](SpanRef ref) { return timeline.threads[ref.thread].spans.interval(ref.span).begin; };
}

}  // namespace

Links::Links(const Timeline& timeline) : timeline_(timeline) {
  for (ThreadIndex thread = 0; thread < timeline.threads.size(); ++thread) {
    const Track& track = timeline.threads[thread];
    threads_[{track.process, track.id}] = thread;
    for (const SpanIndex span : track.spans.indices()) {
      if (const auto id = track.spans.Find(span, Attribute::kProduces)) {
        producers_[*id].push_back({thread, span});
      }
    }
  }
  for (auto& [id, spans] : producers_) std::ranges::sort(spans, {}, BeginIn(timeline));
}

std::optional<SpanRef> Links::Producer(SpanRef consumer) const {
  const Spans& spans = timeline_.threads[consumer.thread].spans;
  const auto id = spans.Find(consumer.span, Attribute::kConsumes);
  const auto found = id ? producers_.find(*id) : producers_.end();
  if (found == producers_.end()) return std::nullopt;
  const auto later = std::ranges::upper_bound(found->second, spans.interval(consumer.span).end, {},
                                              BeginIn(timeline_));
  if (later == found->second.begin()) return std::nullopt;
  return *(later - 1);
}

std::optional<ThreadIndex> Links::Waker(SpanRef wait) const {
  const Track& track = timeline_.threads[wait.thread];
  const auto tid = track.spans.Find(wait.span, Attribute::kWaker);
  const auto found = tid ? threads_.find({track.process, *tid}) : threads_.end();
  if (found == threads_.end() || found->second == wait.thread) return std::nullopt;
  return found->second;
}

}  // namespace stepscope

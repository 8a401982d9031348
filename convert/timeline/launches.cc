#include "convert/timeline/launches.h"

#include <algorithm>
#include <utility>

namespace stepscope {
namespace {

// Numbers rise with time, so a sorted list is nearly made as it is read, and read in order too.
class Calls {
 public:
  explicit Calls(const Timeline& timeline) {
    for (ThreadIndex thread = 0; thread < timeline.threads.size(); ++thread) {
      const Spans& spans = timeline.spans(thread);
      for (const SpanIndex span : spans.indices()) {
        if (!IsDeviceCall(spans.kind(span))) continue;
        if (const auto id = spans.Find(span, Attribute::kCorrelation))
          calls_.push_back({{timeline.threads[thread].process, *id}, {thread, span}});
      }
    }
    SortRuns(calls_, &Call::key);
  }

  // A runtime call and the driver call inside it may share a number. The outer one counts.
  std::optional<SpanRef> Find(uint32_t process, uint64_t id) {
    constexpr size_t kNear = 16;
    const Key key{process, id};
    std::span<const Call> among =
        std::span(calls_).subspan(last_, std::min(kNear, calls_.size() - last_));
    if (among.empty() || key <= among.front().key || key > among.back().key) among = calls_;
    const auto found = std::ranges::lower_bound(among, key, {}, &Call::key);
    if (found == among.end() || found->key != key) return std::nullopt;
    last_ = &*found - calls_.data();
    return found->span;
  }

 private:
  using Key = std::pair<uint32_t, uint64_t>;
  struct Call {
    Key key;
    SpanRef span;
  };

  std::vector<Call> calls_;
  size_t last_ = 0;
};

// A stream runs its work in the order of the calls, which places the work that has none: before
// the first that has one, right behind the work that it followed, or else as it began.
void PlaceUnmatched(std::span<Work> stream) {
  const auto first_matched =
      std::ranges::find_if(stream, [](const Work& work) { return !!work.call; });
  for (auto work = stream.begin(); work != stream.end(); ++work) {
    if (work->call) continue;
    const Work* previous = work != stream.begin() ? &*(work - 1) : nullptr;
    work->launched = work->queued = work->interval.begin;
    if ((work < first_matched && first_matched != stream.end()) ||
        work->stream->Flag(work->span, Attribute::kContinued)) {
      work->launched = -1;
      if (previous != nullptr) work->queued = previous->interval.end;
    } else if (previous != nullptr &&
               work->interval.begin - previous->interval.end < kLongestLatency) {
      work->queued = previous->interval.end;
      if (first_matched != stream.end()) work->launched = previous->launched;
    }
  }
}

// The first launch in `interval`, on any thread.
Nanos FirstLaunch(const Timeline& timeline, Interval interval) {
  Nanos first = kForever;
  for (const Track& thread : timeline.threads) {
    for (const SpanIndex span : thread.spans.BeginningIn(interval)) {
      if (thread.spans.kind(span) != SpanKind::kLaunch) continue;
      first = std::min(first, thread.spans.interval(span).begin);
      break;
    }
  }
  return first;
}

}  // namespace

Launches FindLaunches(const Timeline& timeline) {
  if (timeline.devices.empty()) return {};
  Calls calls(timeline);
  Launches launches;
  for (const Device& device : timeline.devices) {
    std::vector<Work>& all = launches.emplace_back();
    size_t count = 0;
    for (const Track& stream : device.streams) count += stream.spans.size();
    all.reserve(count);
    for (const Track& stream : device.streams) {
      const size_t first = all.size();
      for (const SpanIndex span : stream.spans.indices()) {
        if (!IsDeviceWork(stream.spans.kind(span))) continue;
        Work& work = all.emplace_back(Work{stream.spans.interval(span), &stream.spans, span});
        const auto id = stream.spans.Find(span, Attribute::kCorrelation);
        if (id) work.call = calls.Find(device.process, *id);
        if (!work.call) continue;
        const Interval called = timeline.spans(work.call->thread).interval(work.call->span);
        work.launched = called.begin;
        work.queued = called.end;
      }
      PlaceUnmatched(std::span(all).subspan(first));
    }
    SortRuns(all, [](const Work& work) { return work.interval.begin; });
  }
  return launches;
}

std::vector<Interval> FindKnownWindows(const Timeline& timeline, const Launches& launches) {
  const std::vector<Interval> recorded = timeline.DeviceWindows();
  struct Seen {
    Interval work{kForever, 0};
    Nanos last_call_end = 0;
  };
  std::vector<Seen> seen(recorded.size());
  for (const std::vector<Work>& device : launches) {
    for (const Work& work : device) {
      const auto during = Overlapping(
          recorded, work.call ? Interval{work.launched, work.queued + 1} : work.interval);
      if (during.empty()) continue;
      Seen& window = seen[during.begin() - recorded.begin()];
      window.work = window.work.Hull(work.interval);
      if (work.call) window.last_call_end = std::max(window.last_call_end, work.queued);
    }
  }
  std::vector<Interval> known;
  for (size_t i = 0; i < recorded.size(); ++i) {
    const Interval window = recorded[i];
    const Nanos first_orphan =
        FirstLaunch(timeline, window.Intersect({seen[i].last_call_end, kForever}));
    known.push_back({window.begin == timeline.window().begin ? window.begin : seen[i].work.begin,
                     std::max(seen[i].work.end, std::min(window.end, first_orphan))});
  }
  return Union(std::move(known));
}

}  // namespace stepscope

#include "convert/import/xprof/input_waits.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "convert/import/xprof/pipelines.h"
#include "convert/import/xprof/stage_names.h"
#include "convert/import/xprof/stage_totals.h"

namespace stepscope::xprof {
namespace {

// The depth of a buffer whose size changes or is split among devices. It is fixed, because another
// depth would make the pipeline count as another producer.
constexpr uint64_t kAssumedDepth = 4;

struct Request {
  Interval interval;
  EventIndex event;
};

bool IsEager(const HostEvents& events, EventIndex index) {
  for (; index != kNoEvent; index = events[index].parent) {
    if (absl::StartsWith(events[index].details->eager_op, "IteratorGetNext")) return true;
  }
  return false;
}

// Returns the requests for batches, by the thread that waits for them.
std::map<ThreadIndex, std::vector<Request>> FindRequests(const HostEvents& events,
                                                         const Iterators& iterators,
                                                         const std::vector<bool>& in_pipeline,
                                                         std::optional<ThreadIndex> loop) {
  std::map<ThreadIndex, std::vector<Request>> requests;
  for (const EventIndex index : events.lists().requests) {
    const HostEvent& event = events[index];
    if (event.parent != kNoEvent && in_pipeline[event.parent]) continue;
    const bool eager = IsEager(events, index);
    if (!eager && std::ranges::binary_search(iterators.feed_requests(), index + 1)) continue;
    requests[loop && !eager ? *loop : event.thread].push_back({event.interval, index});
  }
  for (auto& [thread, its_own] : requests) TrimOverlaps(its_own, &Request::interval);
  return requests;
}

// A trace.json lacks the events that tie a stage with threads of its own to the work on them.
bool LacksLinksBetweenStages(const HostEvents& events) {
  const auto runs_apart = [](const HostEvent& event) {
    return IsStage(event) && event.details->parent_id && event.parent == kNoEvent;
  };
  return events.from_json() && std::ranges::any_of(events.all(), runs_apart) &&
         std::ranges::none_of(events.all(), IsProduce);
}

class WaitWriter {
 public:
  WaitWriter(const HostEvents& events, const Pipelines& pipelines, Symbols& symbols)
      : events_(events),
        pipelines_(pipelines),
        next_(symbols.Intern(absl::StrCat("next(", kPipeline, ")"))),
        fetch_(symbols.Intern("Fetch batch")),
        lacks_links_(LacksLinksBetweenStages(events)) {}

  bool lacks_links() const { return lacks_links_; }

  void Add(const Request& request, Spans& waiter) {
    ++batches_;
    if (lacks_links_ || !pipelines_.HasStages(request.event)) {
      waiter.Add(SpanKind::kLoaderNext, next_, request.interval,
                 {{{Attribute::kUnseen, 1}, {Attribute::kObject, 1}}});
    } else if (const auto prefetch = pipelines_.FinalPrefetch(request.event)) {
      AddPrefetched(request, *prefetch, waiter);
    } else {
      waiter.Add(SpanKind::kLoaderNext, next_, request.interval);
      waiter.Add(SpanKind::kFetch, fetch_, request.interval);
      pipelines_.Trace(request.event, request.interval, waiter);
    }
  }

  void MoveProducersTo(Timeline& timeline) {
    // XProf cuts a line's id to 32 bits.
    int64_t id = INT32_MAX;
    for (auto& [pipeline, producer] : producers_) {
      timeline.threads.push_back(
          {id--, 1, absl::StrCat(kPipeline, " critical path"), std::move(producer.spans)});
    }
  }

 private:
  struct Producer {
    Spans spans;
    Nanos busy_until = 0;
  };

  void AddPrefetched(const Request& request, EventIndex prefetch, Spans& waiter) {
    const HostEvent& stage = events_[prefetch];
    // All devices draw on one pipeline, so they share a producer.
    const bool shared = pipelines_.iterators().IsOnDevice(prefetch);
    const uint64_t pipeline = shared ? 1 : stage.id().value_or(1);
    const AttributeWord attributes[] = {
        {Attribute::kObject, pipeline},
        {Attribute::kConsumes, batches_},
        {Attribute::kWorkers, 1},
        {Attribute::kDepth, stage.details->autotuned || shared
                                ? kAssumedDepth
                                : std::max<uint64_t>(1, stage.details->buffer_limit)}};
    waiter.Add(SpanKind::kLoaderNext, next_, request.interval, attributes);
    if (const std::optional<EventIndex> produce = pipelines_.ProduceFor(prefetch)) {
      const AttributeWord link(Attribute::kProduces, batches_);
      Producer& producer = producers_[pipeline];
      Interval made = events_[*produce].interval;
      made.begin = std::max(made.begin, producer.busy_until);
      made.end = producer.busy_until = std::max(made.end, made.begin + 1);
      producer.spans.Add(SpanKind::kFetch, fetch_, made, {&link, 1});
      pipelines_.Trace(*produce, made, producer.spans);
    }
  }

  const HostEvents& events_;
  const Pipelines& pipelines_;
  const TextId next_;
  const TextId fetch_;
  const bool lacks_links_;
  std::map<uint64_t, Producer> producers_;
  size_t batches_ = 0;
};

}  // namespace

void AddInputWaits(const HostEvents& events, const Legend& legend,
                   const std::vector<bool>& in_pipeline, std::optional<ThreadIndex> loop,
                   Timeline& timeline) {
  Symbols& symbols = *timeline.symbols;
  const Pipelines pipelines(events, legend, symbols);
  WaitWriter writer(events, pipelines, symbols);
  for (const auto& [thread, requests] :
       FindRequests(events, pipelines.iterators(), in_pipeline, loop)) {
    for (const Request& request : requests) writer.Add(request, timeline.threads[thread].spans);
  }
  writer.MoveProducersTo(timeline);
  if (!writer.lacks_links())
    *timeline.segment.mutable_stages() = TotalStages(events, pipelines, legend, symbols);
}

}  // namespace stepscope::xprof

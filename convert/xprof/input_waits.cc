#include "convert/xprof/input_waits.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "convert/xprof/pipelines.h"

namespace stepscope::xprof {
namespace {

struct Request {
  Interval interval;
  EventIndex event;
};

std::vector<Request> FindRequests(const HostEvents& events, const std::vector<bool>& in_pipeline) {
  std::vector<Request> requests;
  for (EventIndex index = 0; index < events.all().size(); ++index) {
    const absl::string_view name = events[index].name;
    if (!in_pipeline[index] && absl::StartsWith(name, "IteratorGetNext") &&
        absl::EndsWith(name, "::DoCompute")) {
      requests.push_back({events[index].interval, index});
    }
  }
  TrimOverlaps(requests, &Request::interval);
  return requests;
}

// The stacks of the pipeline replace those of the Python code that waited for it.
void Overlay(const std::vector<Sample>& traced, const std::vector<Interval>& waits,
             std::vector<Sample>& samples) {
  std::vector<Sample> merged = traced;
  for (const Sample& sample : samples) {
    if (!Includes(waits, sample.time)) merged.push_back(sample);
  }
  for (const Interval wait : waits) {
    const auto later = std::ranges::upper_bound(samples, wait.end, {}, &Sample::time);
    if (later != samples.begin())
      merged.push_back({wait.end, (later - 1)->stack, (later - 1)->state});
  }
  samples = std::move(merged);
}

}  // namespace

void AddInputWaits(const HostEvents& events, const std::vector<bool>& in_pipeline,
                   std::optional<ThreadIndex> loop, Timeline& timeline) {
  const std::vector<Request> requests = FindRequests(events, in_pipeline);
  if (requests.empty()) return;
  Track& waiter = timeline.threads[loop.value_or(events[requests[0].event].thread)];
  const Pipelines pipelines(events, *timeline.symbols);
  const TextId next = timeline.symbols->Intern(absl::StrCat("next(", kPipeline, ")"));
  const TextId fetch = timeline.symbols->Intern("Fetch batch");
  std::map<uint64_t, Track> makers;
  std::vector<Sample> own_samples;
  std::vector<Interval> own_waits;
  uint64_t batch = 0;
  for (const Request& request : requests) {
    const std::optional<EventIndex> prefetch = pipelines.FinalPrefetch(request.event);
    if (!pipelines.HasStages(request.event)) {
      waiter.spans.Add(SpanKind::kLoaderNext, next, request.interval,
                       {{{Attribute::kUnseen, 1}, {Attribute::kObject, 1}}});
      continue;
    }
    if (!prefetch) {
      waiter.spans.Add(SpanKind::kLoaderNext, next, request.interval);
      waiter.spans.Add(SpanKind::kFetch, fetch, request.interval);
      pipelines.Trace(request.event, request.interval, own_samples);
      own_waits.push_back(request.interval);
      continue;
    }
    const uint64_t pipeline = events[*prefetch].id.value_or(1);
    const AttributeWord attributes[] = {
        {Attribute::kObject, pipeline},
        {Attribute::kConsumes, ++batch},
        {Attribute::kWorkers, 1},
        {Attribute::kDepth, std::max(1U, events[*prefetch].buffer_limit)}};
    waiter.spans.Add(SpanKind::kLoaderNext, next, request.interval, attributes);
    if (const std::optional<EventIndex> making = pipelines.Making(*prefetch)) {
      const AttributeWord link(Attribute::kProduces, batch);
      makers[pipeline].spans.Add(SpanKind::kFetch, fetch, events[*making].interval, {&link, 1});
      pipelines.Trace(*making, events[*making].interval, makers[pipeline].samples);
    }
  }
  Overlay(own_samples, own_waits, waiter.samples);
  // XProf cuts a line's id to 32 bits.
  int64_t id = INT32_MAX;
  for (auto& [pipeline, maker] : makers) {
    maker.id = id--;
    maker.process = 1;
    maker.name = absl::StrCat(kPipeline, " critical path");
    timeline.threads.push_back(std::move(maker));
  }
}

}  // namespace stepscope::xprof

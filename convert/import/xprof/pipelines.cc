#include "convert/import/xprof/pipelines.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "convert/import/xprof/stage_names.h"
#include "convert/model/stages.h"

namespace stepscope::xprof {
namespace {

// These choose which elements pass and do no work on them, as in FiniteTake and ForeverRepeat.
bool OnlySelects(std::string_view stage) {
  return absl::EndsWith(stage, "Take") || absl::EndsWith(stage, "Skip") ||
         absl::EndsWith(stage, "Repeat");
}

}  // namespace

Pipelines::Pipelines(const HostEvents& events, const Legend& legend, Symbols& symbols)
    : events_(events), legend_(legend), symbols_(symbols), iterators_(events) {
  for (const EventIndex request : iterators_.feed_requests())
    feed_requests_.push_back({events[request].interval, request});
  TrimOverlaps(feed_requests_, &Part::interval);
  runs_.reserve(events.lists().function_runs.size());
  for (const EventIndex index : events.lists().function_runs) {
    const HostEvent& event = events[index];
    runs_[event.id().value_or(0)].starts.emplace_back(event.name(), event.interval.begin);
  }
  for (EventIndex index = 0; index < events.all().size(); ++index) {
    // The ops of other runs, such as the model's, are never asked for.
    const std::optional<uint64_t> run = events.RunOfOp(index);
    if (const auto found = run ? runs_.find(*run) : runs_.end(); found != runs_.end())
      found->second.ops.push_back({events[index].interval, index});
  }
  for (auto& [id, runs] : runs_) {
    TrimOverlaps(runs.ops, &Part::interval);
    std::ranges::sort(runs.starts);
  }
  for (const EventIndex index : events.lists().of_elements) {
    if (IsProduce(events[index])) AddProduce(index);
  }
  for (auto& [element, parts] : work_on_element_) TrimOverlaps(parts, &Part::interval);
  for (auto& [stage, parts] : work_of_stage_) TrimOverlaps(parts, &Part::interval);
}

// A parallel map's Produce only starts its function, which then runs on other threads.
void Pipelines::AddProduce(EventIndex produce) {
  const std::optional<EventIndex> input = InputOf(produce);
  const std::optional<uint64_t> stage = input ? events_[*input].details->parent_id : std::nullopt;
  if (!stage) return;
  absl::InlinedVector<Part, 16> parts = {{events_[produce].interval, produce}};
  for (const EventIndex child : events_.Children(produce))
    std::ranges::copy(OpsOf(child), std::back_inserter(parts));
  for (Parts* all :
       {&work_on_element_[{*stage, *events_[produce].details->element}], &work_of_stage_[*stage]}) {
    all->insert(all->end(), parts.begin(), parts.end());
  }
}

std::optional<EventIndex> Pipelines::InputOf(EventIndex produce) const {
  for (const EventIndex child : events_.Children(produce)) {
    if (IsStage(events_[child])) return child;
  }
  return std::nullopt;
}

std::span<const Pipelines::Part> Pipelines::OpsOf(EventIndex run) const {
  const HostEvent& event = events_[run];
  const auto found = RunsFunction(event) ? runs_.find(event.id().value_or(0)) : runs_.end();
  if (found == runs_.end()) return {};
  const auto& [ops, starts] = found->second;
  const auto [first, last] = std::ranges::equal_range(starts, event.name(), {}, &Start::first);
  const auto next = std::upper_bound(first, last, Start(event.name(), event.interval.begin));
  return Overlapping(
      ops, {next - first > 1 ? event.interval.begin : 0, next != last ? next->second : kForever},
      &Part::interval);
}

std::span<const Pipelines::Part> Pipelines::WorkOn(EventIndex consume) const {
  const uint64_t stage = events_[events_[consume].parent].id().value_or(0);
  const auto work = work_on_element_.find(std::tuple(stage, *events_[consume].details->element));
  return work != work_on_element_.end() ? work->second : std::span<const Part>();
}

bool Pipelines::HasStages(EventIndex request) const {
  return std::ranges::any_of(
      std::span(events_.all()).subspan(request, events_[request].after - request), IsStage);
}

std::optional<EventIndex> Pipelines::FinalPrefetch(EventIndex request) const {
  for (EventIndex index = request; index < events_[request].after; ++index) {
    if (!IsStage(events_[index])) continue;
    const std::string stage = StageName(events_[index].name());
    if (stage == kPrefetchStage) return index;
    if (!stage.empty() && !OnlySelects(stage)) break;
  }
  return std::nullopt;
}

std::optional<EventIndex> Pipelines::ProduceFor(EventIndex prefetch) const {
  for (const EventIndex child : events_.Children(prefetch)) {
    if (IsConsume(events_[child]) && !WorkOn(child).empty()) return WorkOn(child).front().event;
  }
  return std::nullopt;
}

void Pipelines::Trace(EventIndex event, Interval interval, Spans& spans) const {
  std::vector<Sample> samples;
  Follow(event, interval, {samples, kNoStack, 0});
  samples.erase(std::ranges::unique(samples, {}, &Sample::stack).begin(), samples.end());
  samples.push_back({interval.end});
  for (size_t i = 0; i + 1 < samples.size(); ++i) {
    const Interval part = interval.Intersect({samples[i].time, samples[i + 1].time});
    if (samples[i].stack == kNoStack || part.empty()) continue;
    const AttributeWord stack(Attribute::kStack, samples[i].stack);
    spans.Add(SpanKind::kStage, symbols_.leaf(samples[i].stack).function, part, {&stack, 1});
  }
}

void Pipelines::Follow(EventIndex index, Interval interval, Walk walk) const {
  const HostEvent& event = events_[index];
  if (interval.empty()) return;
  if (events_.RunOfOp(index)) {
    walk.samples.push_back({interval.begin, InOp(index, walk)});
    return;
  }
  if (RunsFunction(event)) return FollowRun(index, interval, walk);
  if (++walk.depth > kMaxStageDepth) return walk.samples.push_back({interval.begin, walk.stack});
  if (IsFeed(event)) return FollowFeed(interval, walk);
  const std::string stage = IsStage(event) ? StageName(event.name()) : "";
  if (!stage.empty() && stage != kPrefetchStage) {
    walk.stack = symbols_.Push(walk.stack, {symbols_.Intern(stage), symbols_.Intern(kPipeline)});
    walk.function = legend_.FunctionOfStage(index);
  }
  FollowChildren(index, interval, walk);
}

// A Consume is not the wait for an element, but comes right after it.
void Pipelines::FollowChildren(EventIndex event, Interval interval, Walk walk) const {
  for (const EventIndex child : events_.Children(event)) {
    const Interval before = interval.Intersect({0, events_[child].interval.begin});
    if (!before.empty() && IsConsume(events_[child])) {
      FollowWait(child, before, walk);
    } else if (!before.empty()) {
      walk.samples.push_back({before.begin, walk.stack});
    }
    Follow(child, interval.Intersect(events_[child].interval), walk);
    interval.begin = std::max(interval.begin, events_[child].interval.end);
    if (interval.empty()) return;
  }
  walk.samples.push_back({interval.begin, walk.stack});
}

// Until the stage begins the wanted element, the wait is for its work on earlier ones.
void Pipelines::FollowWait(EventIndex consume, Interval interval, Walk walk) const {
  const auto any = work_of_stage_.find(events_[events_[consume].parent].id().value_or(0));
  const auto follow = [&](const Part& work, Interval part) { Follow(work.event, part, walk); };
  Divide(interval, WorkOn(consume), &Part::interval, follow, [&](Interval gap) {
    Divide(gap, any != work_of_stage_.end() ? any->second : std::span<const Part>(),
           &Part::interval, follow,
           [&](Interval idle) { walk.samples.push_back({idle.begin, InFunction(walk)}); });
  });
}

void Pipelines::FollowRun(EventIndex run, Interval interval, Walk walk) const {
  Divide(
      interval, OpsOf(run), &Part::interval,
      [&](const Part& op, Interval part) { Follow(op.event, part, walk); },
      [&](Interval gap) { walk.samples.push_back({gap.begin, InFunction(walk)}); });
}

void Pipelines::FollowFeed(Interval interval, Walk walk) const {
  const StackId sending =
      symbols_.Push(walk.stack, {symbols_.Intern("RemoteCall"), symbols_.Intern(kPipeline)});
  walk.stack = kNoStack;
  Divide(
      interval, feed_requests_, &Part::interval,
      [&](const Part& request, Interval part) { Follow(request.event, part, walk); },
      [&](Interval gap) { walk.samples.push_back({gap.begin, sending}); });
}

StackId Pipelines::InFunction(const Walk& walk) const {
  return walk.function ? symbols_.Push(walk.stack, *walk.function) : walk.stack;
}

// Below a function of the user's, an op has no file, so that the blame stays with the function.
StackId Pipelines::InOp(EventIndex op, const Walk& walk) const {
  StackId stack = InFunction(walk);
  if (const auto called = legend_.FunctionOfOp(op)) stack = symbols_.Push(stack, *called);
  return symbols_.Push(stack, {symbols_.Intern(TypeOfOp(events_[op].name())),
                               stack != walk.stack ? kNoText : symbols_.Intern(kPipeline)});
}

}  // namespace stepscope::xprof

#include "convert/xprof/pipelines.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace stepscope::xprof {
namespace {

// Far beyond any real pipeline. It ends a chain that damage has made circular.
constexpr int kMaxDepth = 200;

bool IsStage(const HostEvent& event) { return absl::StartsWith(event.name, kIteratorPrefix); }
bool IsConsume(const HostEvent& event) {
  return event.element && absl::EndsWith(event.name, "Consume");
}

// "ParallelMap" for "Iterator::Root::ParallelMapV2", and "Zip[1]::ParallelMap" for a zip's branch.
std::string StageName(absl::string_view path) {
  const std::vector<absl::string_view> parts = absl::StrSplit(path, "::");
  absl::string_view name = parts.back();
  if (name.size() > 2 && name[name.size() - 2] == 'V' && absl::ascii_isdigit(name.back()))
    name.remove_suffix(2);
  const absl::string_view parent = parts[parts.size() - 2];
  return absl::StartsWith(parent, "Zip[") ? absl::StrCat(parent, "::", name) : std::string(name);
}

// These only pass elements on, and are never to blame.
bool IsPlumbing(absl::string_view stage) {
  return stage == "Root" || stage == "Model" || stage == "Prefetch" ||
         stage == "MaxIntraOpParallelism" || stage == "PrivateThreadPool";
}

// These choose which elements pass and do no work on them, as in FiniteTake and ForeverRepeat.
bool OnlySelects(absl::string_view stage) {
  return absl::EndsWith(stage, "Take") || absl::EndsWith(stage, "Skip") ||
         absl::EndsWith(stage, "Repeat");
}

}  // namespace

Pipelines::Pipelines(const HostEvents& events, Symbols& symbols)
    : events_(events), symbols_(symbols) {
  for (EventIndex index = 0; index < events.all().size(); ++index) {
    if (const auto run = events.RunOfOp(index))
      ops_of_run_[*run].push_back({events[index].interval, index});
  }
  for (auto& [run, ops] : ops_of_run_) TrimOverlaps(ops, &Part::interval);
  for (EventIndex index = 0; index < events.all().size(); ++index) {
    if (events[index].element && absl::EndsWith(events[index].name, "Produce")) AddMaking(index);
  }
  for (auto& [element, parts] : work_on_element_) TrimOverlaps(parts, &Part::interval);
  for (auto& [stage, parts] : work_of_stage_) TrimOverlaps(parts, &Part::interval);
}

// A parallel map's Produce only starts its function, which then runs on other threads.
void Pipelines::AddMaking(EventIndex produce) {
  Parts parts = {{events_[produce].interval, produce}};
  std::optional<uint64_t> stage;
  for (const EventIndex child : events_.Children(produce)) {
    if (IsStage(events_[child])) stage = events_[child].parent_id;
    const auto ops = ops_of_run_.find(events_[child].id.value_or(0));
    if (absl::StartsWith(events_[child].name, kMapFunctionPrefix) && ops != ops_of_run_.end()) {
      parts.insert(parts.end(), ops->second.begin(), ops->second.end());
    }
  }
  if (!stage) return;
  for (Parts* all :
       {&work_on_element_[{*stage, *events_[produce].element}], &work_of_stage_[*stage]}) {
    all->insert(all->end(), parts.begin(), parts.end());
  }
}

bool Pipelines::HasStages(EventIndex request) const {
  return std::ranges::any_of(
      std::span(events_.all()).subspan(request, events_[request].after - request), IsStage);
}

std::optional<EventIndex> Pipelines::FinalPrefetch(EventIndex request) const {
  for (EventIndex index = request + 1; index < events_[request].after; ++index) {
    if (!IsStage(events_[index])) continue;
    const std::string stage = StageName(events_[index].name);
    if (stage == "Prefetch") return index;
    if (!IsPlumbing(stage) && !OnlySelects(stage)) break;
  }
  return std::nullopt;
}

std::optional<EventIndex> Pipelines::Making(EventIndex prefetch) const {
  for (const EventIndex child : events_.Children(prefetch)) {
    if (!IsConsume(events_[child])) continue;
    const auto work = work_on_element_.find(
        std::tuple(events_[prefetch].id.value_or(0), *events_[child].element));
    if (work != work_on_element_.end() && !work->second.empty()) return work->second.front().event;
  }
  return std::nullopt;
}

void Pipelines::Trace(EventIndex event, Interval interval, std::vector<Sample>& samples) const {
  Follow(event, interval, {samples, kNoStack, 0});
  samples.push_back({interval.end});
}

void Pipelines::Follow(EventIndex index, Interval interval, Walk walk) const {
  const HostEvent& event = events_[index];
  if (interval.empty()) return;
  if (events_.RunOfOp(index)) {
    walk.samples.push_back({interval.begin, Into(TypeOfOp(event.name), walk).stack});
  } else if (absl::StartsWith(event.name, kMapFunctionPrefix)) {
    FollowRun(event.id.value_or(0), interval, walk);
  } else if (walk.depth >= kMaxDepth) {
    walk.samples.push_back({interval.begin, walk.stack});
  } else {
    ++walk.depth;
    const std::string stage = IsStage(event) ? StageName(event.name) : "Root";
    FollowChildren(index, interval, IsPlumbing(stage) ? walk : Into(stage, walk));
  }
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

// While its own element has not been begun, the wait is for the stage's work on earlier ones.
void Pipelines::FollowWait(EventIndex consume, Interval interval, Walk walk) const {
  static const Parts& none = *new Parts;
  const uint64_t stage = events_[events_[consume].parent].id.value_or(0);
  const auto own = work_on_element_.find(std::tuple(stage, *events_[consume].element));
  const auto any = work_of_stage_.find(stage);
  const auto follow = [&](const Part& work, Interval part) { Follow(work.event, part, walk); };
  Divide(interval, own != work_on_element_.end() ? own->second : none, &Part::interval, follow,
         [&](Interval gap) {
           Divide(gap, any != work_of_stage_.end() ? any->second : none, &Part::interval, follow,
                  [&](Interval idle) { walk.samples.push_back({idle.begin, walk.stack}); });
         });
}

void Pipelines::FollowRun(uint64_t run, Interval interval, Walk walk) const {
  const auto between_ops = [&](Interval gap) { walk.samples.push_back({gap.begin, walk.stack}); };
  const auto ops = ops_of_run_.find(run);
  if (ops == ops_of_run_.end()) return between_ops(interval);
  Divide(
      interval, ops->second, &Part::interval,
      [&](const Part& op, Interval part) { Follow(op.event, part, walk); }, between_ops);
}

Pipelines::Walk Pipelines::Into(absl::string_view name, Walk walk) const {
  walk.stack = symbols_.Push(walk.stack, {symbols_.Intern(name), symbols_.Intern(kPipeline), 0});
  return walk;
}

}  // namespace stepscope::xprof

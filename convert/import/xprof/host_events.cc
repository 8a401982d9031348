#include "convert/import/xprof/host_events.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "convert/model/frameworks.h"
#include "convert/model/xplane/names.h"

namespace stepscope::xprof {
namespace {

constexpr std::string_view kReducePrefix = "ReduceIterator::";

// Rewrites "$train.py:12 main" as "train.py(12): main". A native function has no line, and gives
// "".
std::string AsTracedCall(std::string_view name) {
  const size_t space = name.rfind(' ');
  const size_t colon = name.substr(0, space).rfind(':');
  if (space == std::string_view::npos || colon == std::string_view::npos) return "";
  const std::string_view file = name.substr(1, colon - 1);
  return absl::StrCat(IsJaxFile(file) ? "jax/" : "", file, "(",
                      name.substr(colon + 1, space - colon - 1), "): ", name.substr(space + 1));
}

uint16_t SmallCount(const xplane::Stat& stat) {
  return stat.integer <= UINT16_MAX ? stat.integer : 0;
}

// The facts that follow from an event's name alone.
struct Meaning {
  HostEvent event;
  std::optional<TextId> python_call;
  std::optional<bool> allocates;          // False for a deallocation.
  const Details* last_details = nullptr;  // The next event of this name may well share them.
};

Meaning MeaningOf(Details& details, Symbols& symbols) {
  const std::string_view name = details.name;
  Meaning meaning{.event = {.details = &details}, .last_details = &details};
  if (absl::StartsWith(name, "$")) meaning.python_call = symbols.Intern(AsTracedCall(name));
  if (std::string_view op = name; absl::ConsumePrefix(&op, "EagerExecute: ")) details.eager_op = op;
  if (name == xplane::kAllocationEvent || name == xplane::kDeallocationEvent)
    meaning.allocates = name == xplane::kAllocationEvent;
  HostEvent& event = meaning.event;
  event.is_stage = absl::StartsWith(name, "Iterator::") || absl::StartsWith(name, kReducePrefix);
  event.is_request =
      absl::StartsWith(name, "IteratorGetNext") && absl::EndsWith(name, "::DoCompute");
  event.is_loop = absl::StartsWith(name, "ReduceDatasetOp");
  event.is_executor = name == "ExecutorState::Process";
  event.is_ours = absl::StartsWith(name, "stepscope:");
  event.runs_function = absl::StartsWith(name, "InstantiatedCapturedFunction::");
  event.named_like_op = absl::StrContains(name, ':') && !absl::StrContains(name, "::");
  event.calls_jitted = absl::StartsWith(name, "Pjit");
  return meaning;
}

// Returns whether `stat` is one of the rare stats.
bool ReadRare(const xplane::Stat& stat, Details& details) {
  if (stat.name == "parent_id") {
    details.parent_id = stat.integer;
  } else if (stat.name == "element_id") {
    details.element = stat.integer;
  } else if (stat.name == "step_num") {
    details.step_number = stat.integer;
  } else if (stat.name == "buffer_limit") {
    details.buffer_limit = SmallCount(stat);
  } else if (stat.name == "parallelism") {
    details.parallelism = SmallCount(stat);
  } else if (stat.name == "autotune") {
    details.autotuned = stat.text == "true";
  } else if (stat.name == "name") {
    details.label = stat.text;
  } else if (stat.name == "tf_function_call") {
    details.call_kind = stat.text;
  } else if (stat.name == "eager_op") {
    if (details.eager_op.empty()) details.eager_op = stat.text;
  } else {
    return false;
  }
  return true;
}

// Strips the stages that TensorFlow adds to control a reduction from the start of a stage's name.
std::string_view WithoutLoopControl(std::string_view name) {
  absl::ConsumePrefix(&name, kReducePrefix);
  for (const char* control : {"Root", "Model", "Prefetch", "TakeWhile", "Prefetch"}) {
    if (absl::ConsumePrefix(&name, control)) absl::ConsumePrefix(&name, "::");
  }
  return name;
}

}  // namespace

Interval Clock::Of(const xplane::Line& line, const xplane::Event& event) const {
  const Nanos stamp = std::clamp<Nanos>(line.timestamp_ns, 0, kLatest);
  const Nanos base = start > 0 && stamp >= start ? stamp : std::min(start + stamp, kLatest);
  const Nanos begin = std::max<Nanos>(0, base + event.offset_ps / xplane::kPicosPerNano);
  return {begin, begin + std::max<int64_t>(0, event.duration_ps) / xplane::kPicosPerNano};
}

std::string_view TypeOfOp(std::string_view name) {
  const std::string_view type = name.substr(name.rfind(':') + 1);
  return type.empty() ? absl::StripSuffix(name, ":") : type;
}

bool HostEvents::Add(const xplane::PlaneView& plane, Clock clock, Symbols& symbols) {
  if (threads_.size() + plane.lines().size() > size_t{1} << kThreadBits) return false;
  absl::flat_hash_map<int64_t, Meaning> meanings;
  bool has_reductions = false;
  for (const auto& [id, metadata] : plane.event_metadata()) {
    meanings[id] = MeaningOf(details_.emplace_back(metadata.name), symbols);
    has_reductions |= absl::StartsWith(metadata.name, kReducePrefix);
  }
  const size_t first_of_plane = events_.size();
  size_t most = first_of_plane;
  for (const xplane::Line& line : plane.lines()) most += line.events;
  if (first_of_plane == 0) events_.reserve(most);
  for (const xplane::Line& line : plane.lines()) {
    const size_t first = events_.size();
    Thread& thread = threads_.emplace_back(Thread{line.id, line.name});
    plane.ForEachEvent(line, [&](const xplane::Event& event) {
      const auto meaning = meanings.find(event.metadata_id);
      if (meaning == meanings.end()) return;
      if (const std::optional<TextId> call = meaning->second.python_call) {
        if (call != kNoText)
          thread.python_calls.Add(SpanKind::kRange, *call, clock.Of(line, event));
        return;
      }
      HostEvent& added = events_.emplace_back(meaning->second.event);
      added.interval = clock.Of(line, event);
      added.thread = threads_.size() - 1;
      if (!event.stats.empty()) ReadStats(event.stats, added, meaning->second.last_details);
      if (const std::optional<bool> allocates = meaning->second.allocates)
        allocators_.Add(*allocates, event.stats, line.id, added.interval.begin, symbols);
    });
    Nest(first);
  }
  if (has_reductions) FindLoopsInGraphs(first_of_plane);
  List(first_of_plane);
  return true;
}

void HostEvents::List(size_t first) {
  for (auto index = static_cast<EventIndex>(first); index < events_.size(); ++index) {
    const HostEvent& event = events_[index];
    if (event.is_stage) lists_.stages.push_back(index);
    if (event.is_request) lists_.requests.push_back(index);
    if (event.details->element) lists_.of_elements.push_back(index);
    if (event.runs_function) lists_.function_runs.push_back(index);
    if (event.is_xla_op) lists_.xla_ops.push_back(index);
    if (event.is_ours) lists_.ours.push_back(index);
    extent_ = extent_.Hull(event.interval);
    has_launches_ |= event.is_launch;
    is_of_jax_ |= event.calls_jitted;
  }
}

void HostEvents::ReadStats(xplane::Stats stats, HostEvent& event, const Details*& last_details) {
  Details details = *event.details;
  bool has_rare = false;
  bool is_root = false;
  bool starts_run = false;
  for (const xplane::Stat& stat : stats) {
    if (stat.name == "correlation_id" || (stat.name == "id" && !event.is_launch)) {
      event.number = stat.integer;
      event.has_id = stat.name == "id";
      event.is_launch = !event.has_id;
    }
    if (stat.name == "program_id" && !event.has_id && !event.is_launch) event.number = stat.integer;
    if (stat.name == "run_id") event.run = static_cast<uint32_t>(stat.integer);
    has_rare |= ReadRare(stat, details);
    event.is_xla_op |= stat.name == "hlo_op";
    is_root |= stat.name == "_r";
    starts_run |= stat.name == "_pt" || stat.name == "id";
  }
  // The runtime makes a root of each run of a function, a map's included.
  event.marks_step = (is_root || details.step_number) && !starts_run;
  if (!has_rare) return;
  if (details != *last_details) last_details = &details_.emplace_back(details);
  event.details = last_details;
}

// AutoGraph makes `for x in dataset` a reduction over a Scan whose function is the loop's body. The
// stages down to that are the loop, and the user's pipeline ends below it.
void HostEvents::FindLoopsInGraphs(size_t first) {
  std::vector<HostEvent*> stages;
  absl::flat_hash_set<uint64_t> of_loops;
  for (HostEvent& event : std::span(events_).subspan(first)) {
    if (!event.is_stage || !absl::StartsWith(event.name(), kReducePrefix)) continue;
    stages.push_back(&event);
    if (WithoutLoopControl(event.name()) == "Scan") of_loops.insert(event.id().value_or(0));
  }
  // Each stage's name is longer than that of the stage which it feeds.
  std::ranges::sort(stages, std::greater(),
                    [](const HostEvent* stage) { return stage->name().size(); });
  for (const HostEvent* stage : stages) {
    if (stage->details->parent_id && of_loops.contains(stage->id().value_or(0)))
      of_loops.insert(*stage->details->parent_id);
  }
  absl::flat_hash_map<const Details*, const Details*> renamed;
  for (HostEvent* stage : stages) {
    const std::string_view rest = WithoutLoopControl(stage->name());
    stage->is_loop = (rest.empty() || rest == "Scan") && of_loops.contains(stage->id().value_or(0));
    stage->is_stage = !stage->is_loop;
    if (absl::StartsWith(rest, "Scan::")) {
      Details details = *stage->details;
      details.name = rest;
      if (rest.find("::") == rest.rfind("::")) details.parent_id.reset();
      const auto [entry, added] = renamed.try_emplace(stage->details);
      if (added) entry->second = &details_.emplace_back(details);
      stage->details = entry->second;
    }
    stage->is_request = stage->is_stage && !stage->details->parent_id;
  }
}

// Neighbours may overlap slightly, so an event is inside the one that holds its middle.
void HostEvents::Nest(size_t first) {
  SortRuns(std::span(events_).subspan(first), [](const HostEvent& event) {
    return std::pair(event.interval.begin, -event.interval.end);
  });
  EventIndex open = kNoEvent;
  for (auto index = static_cast<EventIndex>(first); index <= events_.size(); ++index) {
    const bool past_end = index == events_.size();
    const Nanos middle =
        past_end ? kForever : events_[index].interval.begin + events_[index].interval.length() / 2;
    for (; open != kNoEvent && events_[open].interval.end <= middle; open = events_[open].parent)
      events_[open].after = index;
    if (!past_end) events_[index].parent = std::exchange(open, index);
  }
}

absl::InlinedVector<EventIndex, 8> HostEvents::Children(EventIndex parent) const {
  absl::InlinedVector<EventIndex, 8> children;
  for (EventIndex child = parent + 1; child < events_[parent].after; child = events_[child].after)
    children.push_back(child);
  return children;
}

std::vector<bool> HostEvents::InPipelines() const {
  absl::flat_hash_set<uint64_t> runs;
  absl::flat_hash_set<uint64_t> bodies;
  for (const EventIndex index : lists_.function_runs) {
    const HostEvent& event = events_[index];
    if (!event.id()) continue;
    (event.parent != kNoEvent && events_[event.parent].is_loop ? bodies : runs).insert(*event.id());
  }
  std::vector<bool> inside;
  for (const HostEvent& event : events_) {
    // A run that began before the trace shows only by its thread.
    const bool runs_map = event.is_executor && !bodies.contains(event.id().value_or(0)) &&
                          (absl::StartsWith(threads_[event.thread].name, "tf_data_") ||
                           runs.contains(event.id().value_or(0)));
    inside.push_back(runs_map || event.is_stage ||
                     (event.parent != kNoEvent && inside[event.parent]));
  }
  return inside;
}

}  // namespace stepscope::xprof

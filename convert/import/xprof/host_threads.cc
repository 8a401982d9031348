#include "convert/import/xprof/host_threads.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "convert/import/common/python_calls.h"
#include "convert/import/xprof/call_counts.h"
#include "convert/import/xprof/input_waits.h"
#include "convert/import/xprof/pooled_ops.h"
#include "convert/model/frameworks.h"

namespace stepscope::xprof {
namespace {

// This thread id is below the pipelines' ids and, like them, within the 32 bits that XProf keeps.
constexpr int64_t kPoolId = INT32_MAX / 2;

// Returns the name of the tf.function or jitted function that `event` calls, or "".
std::string_view FunctionCalled(const HostEvent& event) {
  if (!event.details->call_kind.empty()) return event.name();
  std::string_view name = event.name();
  return absl::ConsumePrefix(&name, "PjitFunction(") ? absl::StripSuffix(name, ")") : "";
}

class Translator {
 public:
  Translator(HostEvents& events, const OpsOfLaunches& ops, XlaCounts& counts, Timeline& timeline)
      : events_(events),
        ops_(ops),
        counts_(counts),
        timeline_(timeline),
        in_pipeline_(events.InPipelines()),
        legend_(events, *timeline.symbols) {
    for (const HostEvents::Thread& thread : events.threads()) {
      timeline.threads.push_back({.id = thread.id, .process = 1, .name = ValidUtf8(thread.name)});
    }
    if (!timeline.has_device()) pooled_ = FindPooledOps(events);
    if (!pooled_.empty())
      timeline.threads.push_back({.id = kPoolId, .process = 1, .name = "XLA's thread pool"});
  }

  void Run() {
    FindCalls();
    AddSteps();
    for (EventIndex index = 0; index < events_.all().size(); ++index) {
      if (!in_pipeline_[index]) Translate(index);
    }
    for (ThreadIndex thread = 0; thread < events_.threads().size(); ++thread) {
      AddPythonWaits(thread);
      AddStacks(events_.threads()[thread].python_calls, *timeline_.symbols,
                timeline_.threads[thread]);
    }
    AddInputWaits(events_, legend_, in_pipeline_, loop_, timeline_);
  }

  std::optional<ThreadIndex> loop() const { return loop_; }

 private:
  // An op's node, the event that it ran in, and how many calls and steps had begun by then.
  using OpCall = std::tuple<std::string_view, EventIndex, int64_t>;

  void Add(ThreadIndex thread, SpanKind kind, std::string_view name, Interval interval,
           Spans::Attributes attributes = {}) {
    timeline_.threads[thread].spans.Add(kind, timeline_.symbols->Intern(name), interval,
                                        attributes);
  }

  // Finds the outermost calls and step markers. Steps are the calls of the function that takes most
  // time.
  void FindCalls() {
    std::map<std::pair<ThreadIndex, std::string_view>, Nanos> totals;
    EventIndex calls_from = 0;
    EventIndex markers_from = 0;
    for (EventIndex index = 0; index < events_.all().size(); ++index) {
      const HostEvent& event = events_[index];
      if (in_pipeline_[index]) continue;
      if (event.marks_step && index >= markers_from) {
        markers_.push_back(index);
        call_begins_.push_back(event.interval.begin);
        markers_from = event.after;
      }
      if (FunctionCalled(event).empty() || index < calls_from) continue;
      calls_.push_back(index);
      call_begins_.push_back(event.interval.begin);
      calls_from = event.after;
      totals[{event.thread, FunctionCalled(event)}] += event.interval.length();
    }
    std::ranges::sort(call_begins_);
    const auto longest =
        std::ranges::max_element(totals, {}, [](const auto& entry) { return entry.second; });
    if (longest != totals.end()) std::tie(loop_, step_function_) = longest->first;
    if (!markers_.empty() && !loop_) loop_ = events_[markers_[0]].thread;
  }

  void AddSteps() {
    std::vector<Interval> marked;
    for (const EventIndex index : markers_) {
      const HostEvent& marker = events_[index];
      const AttributeWord number(Attribute::kStepNumber, marker.details->step_number.value_or(0));
      Add(marker.thread, SpanKind::kStepMarker, marker.name(), marker.interval, {&number, 1});
      marked.push_back(marker.interval);
    }
    marked = Union(std::move(marked));
    std::vector<std::string_view> functions;
    for (const EventIndex index : calls_) functions.push_back(FunctionCalled(events_[index]));
    const CallCounts call_counts(events_, counts_, functions);
    for (const EventIndex index : calls_) {
      const HostEvent& call = events_[index];
      const bool steps = call.thread == loop_ && FunctionCalled(call) == step_function_;
      // A marker that is open as the trace begins or ends is lost.
      if (steps && !marked.empty() && Covered(marked, call.interval) == 0) {
        const AttributeWord number(
            Attribute::kStepNumber,
            std::max<uint64_t>(1, events_[markers_[0]].details->step_number.value_or(0)) - 1);
        Add(call.thread, SpanKind::kStepMarker, step_function_, call.interval, {&number, 1});
      }
      std::vector<AttributeWord> attributes;
      if (const Signature* count = call_counts.Of(FunctionCalled(call)))
        attributes.push_back(timeline_.threads[call.thread].signatures.Add(*count));
      Add(call.thread, steps ? SpanKind::kCompiledCall : SpanKind::kRuntime, FunctionCalled(call),
          call.interval, attributes);
      if (!legend_.is_of_window()) AddCompilation(index);
    }
  }

  // In a detail window, our hooks already have a span for each compilation.
  void AddCompilation(EventIndex index) {
    const HostEvent& call = events_[index];
    const bool traced = absl::StartsWith(call.details->call_kind, "traced");
    Nanos end = traced ? call.interval.end : 0;
    for (EventIndex inner = index; inner < call.after; ++inner) {
      if (IsJaxCompilation(events_[inner].name())) end = std::max(end, events_[inner].interval.end);
    }
    if (end == 0) return;
    Add(call.thread, SpanKind::kCompile,
        absl::StrCat(traced ? "retracing " : "compiling ", FunctionCalled(call)),
        {call.interval.begin, end});
  }

  void Translate(EventIndex index) {
    const HostEvent& event = events_[index];
    const auto add = [&](SpanKind kind, std::string_view name) {
      Add(event.thread, kind, name, event.interval);
    };
    if (event.correlation()) {
      AddLaunch(event);
    } else if (const auto edge = EdgeNumber(event)) {
      Add(event.thread, SpanKind::kTraceEdge, "", event.interval, {{{Attribute::kCount, *edge}}});
    } else if (event.is_executor) {
      add(SpanKind::kExecutor, event.name());
    } else if (event.is_xla_op && !timeline_.has_device() && !IsEndMark(event)) {
      AddXlaOp(index);
    } else if (events_.RunOfOp(index) && absl::StrContains(TypeOfOp(event.name()), "PyFunc")) {
      AddCallback(index);
    } else if (events_.RunOfOp(index)) {
      AddOp(event, TypeOfOp(event.name()));
    } else if (!event.details->eager_op.empty()) {
      AddOp(event, event.details->eager_op);
    } else if (const auto kind = KindOfXlaEvent(event.name()); kind == SpanKind::kCompile) {
      Add(loop_.value_or(event.thread), SpanKind::kCompile, "compiling with XLA", event.interval);
    } else if (kind) {
      add(kind == SpanKind::kDeviceWait ? WaitKind() : *kind, event.name());
    }
  }

  void AddXlaOp(EventIndex index) {
    const HostEvent& op = events_[index];
    const auto pooled = pooled_.find(index);
    const bool in_pool = pooled != pooled_.end();
    const ThreadIndex thread = in_pool ? events_.threads().size() : op.thread;
    const Interval interval = in_pool ? pooled->second : op.interval;
    Add(thread, SpanKind::kExecutor, "XLA", interval);
    if (const XlaCount* count = counts_.Of(op.program(), op.name())) {
      Add(thread, SpanKind::kOp, op.name(), interval,
          {{timeline_.threads[thread].signatures.Add(count->signature)}});
    } else {
      Add(thread, SpanKind::kOp, op.name(), interval);
    }
  }

  SpanKind WaitKind() const {
    return timeline_.has_device() ? SpanKind::kDeviceWait : SpanKind::kRuntime;
  }

  // Not every runtime leaves an event of its own for this wait, which would then pass for Python.
  void AddPythonWaits(ThreadIndex thread) {
    const Spans& calls = events_.threads()[thread].python_calls;
    for (const SpanIndex call : calls.indices()) {
      if (absl::EndsWith(timeline_.symbols->text(calls.name(call)), ": block_until_ready"))
        Add(thread, WaitKind(), "block_until_ready", calls.interval(call));
    }
  }

  // An op may launch several kernels in a row. That is one call of it, unless a step or a function
  // call began in between.
  void AddLaunchingOp(const HostEvent& launch, const LaunchingOp& op) {
    const auto calls_so_far =
        std::ranges::upper_bound(call_begins_, launch.interval.begin) - call_begins_.begin();
    const OpCall call{op.node, launch.parent, calls_so_far};
    if (std::exchange(latest_op_calls_[launch.thread], call) == call && !op.node.empty()) {
      Add(launch.thread, SpanKind::kOp, op.name, launch.interval, {{{Attribute::kContinued, 1}}});
    } else {
      Add(launch.thread, SpanKind::kOp, op.name, launch.interval);
    }
  }

  void AddLaunch(const HostEvent& event) {
    const auto op = ops_.find(*event.correlation());
    const bool in_op = event.parent != kNoEvent && events_.RunOfOp(event.parent);
    if (!in_op && op != ops_.end() && !op->second.name.empty()) AddLaunchingOp(event, op->second);
    const bool copies = absl::StrContains(event.name(), "Memcpy");
    const AttributeWord link(Attribute::kCorrelation, *event.correlation());
    Add(event.thread, copies ? SpanKind::kCopyCall : SpanKind::kLaunch,
        copies ? "MemcpyAsync" : "Launch", event.interval, {&link, 1});
  }

  void AddCallback(EventIndex op) {
    Symbols& symbols = *timeline_.symbols;
    const Frame function = legend_.FunctionOfOp(op).value_or(Frame{symbols.Intern("py_function")});
    const AttributeWord stack(Attribute::kStack, symbols.Push(kNoStack, function));
    Add(events_[op].thread, SpanKind::kCallback, symbols.text(function.function),
        events_[op].interval, {&stack, 1});
  }

  void AddOp(const HostEvent& event, std::string_view type) {
    const SpanKind kind = KindOfTensorFlowOp(type).value_or(SpanKind::kOp);
    if (kind == SpanKind::kCheckpoint) {
      Add(loop_.value_or(event.thread), kind, "saving a checkpoint (SaveV2)", event.interval);
    } else {
      Add(event.thread, kind, type, event.interval);
    }
  }

  HostEvents& events_;
  const OpsOfLaunches& ops_;
  XlaCounts& counts_;
  Timeline& timeline_;
  const std::vector<bool> in_pipeline_;
  const Legend legend_;
  std::map<EventIndex, Interval> pooled_;
  std::vector<EventIndex> markers_;
  std::vector<EventIndex> calls_;
  std::vector<Nanos> call_begins_;  // Of `calls_` and `markers_`, sorted.
  std::map<ThreadIndex, OpCall> latest_op_calls_;
  std::optional<ThreadIndex> loop_;
  std::string_view step_function_;
};

}  // namespace

Nanos AddHostThreads(HostEvents& events, const OpsOfLaunches& ops, XlaCounts& counts,
                     Timeline& timeline) {
  Translator translator(events, ops, counts, timeline);
  translator.Run();
  if (!translator.loop()) return 0;
  Nanos started = 0;
  const Spans& calls = events.threads()[*translator.loop()].python_calls;
  for (const SpanIndex call : calls.indices()) {
    if (absl::EndsWith(timeline.symbols->text(calls.name(call)), ": start_trace"))
      started = calls.interval(call).end;
  }
  return started;
}

}  // namespace stepscope::xprof

#include "convert/analysis/summary/part_spans.h"

#include <algorithm>
#include <utility>

#include "absl/functional/function_ref.h"
#include "convert/analysis/waits/implied_waits.h"
#include "convert/model/frameworks.h"
#include "convert/model/parts.h"

namespace stepscope {
namespace {

constexpr std::pair<SpanKind, PartKind> kPartOfSpan[] = {
    {SpanKind::kForward, PartKind::kForward},
    {SpanKind::kBackward, PartKind::kBackward},
    {SpanKind::kOptimizerStep, PartKind::kOptimizer},
    {SpanKind::kLoaderStart, PartKind::kData},
    {SpanKind::kLoaderNext, PartKind::kData},
    {SpanKind::kLoaderShutdown, PartKind::kData},
    {SpanKind::kPrefill, PartKind::kPrefill},
    {SpanKind::kDecode, PartKind::kDecode},
    // These two are named by the span.
    {SpanKind::kCompiledCall, PartKind::kFunction},
    {SpanKind::kUserSpan, PartKind::kSpan},
};

constexpr size_t kMaxOpenPartSpans = 8;
// A shorter gap between two of the user's spans of one name is the cost of recording them. Joining
// such spans keeps a tight loop from making millions of slices.
constexpr Nanos kSpanOverheadNs = 2 * kMicrosecond;

struct PartSpan {
  Interval interval;
  PartKind kind;
  TextId name = kNoText;
};

void SortOutermostFirst(std::vector<PartSpan>& spans) {
  SortRuns(spans,
           [](const PartSpan& span) { return std::pair(span.interval.begin, -span.interval.end); });
}

using PartSpanVisitor = absl::FunctionRef<void(const PartSpan&)>;

void ForEachRecordedPartSpan(const Spans& spans, PartSpanVisitor visit) {
  for (const SpanIndex span : spans.indices()) {
    const auto* row =
        std::ranges::find(kPartOfSpan, spans.kind(span), &std::pair<SpanKind, PartKind>::first);
    if (row == std::end(kPartOfSpan)) continue;
    // A compiled function may hold any parts, so only its own name is sure to be right.
    const bool is_compiled =
        row->second == PartKind::kForward && spans.Flag(span, Attribute::kOpaque);
    visit(
        {spans.interval(span), is_compiled ? PartKind::kFunction : row->second, spans.name(span)});
  }
}

// Other profilers have no spans for the passes. A run of autograd's ops, on any thread, is then a
// backward pass, and a run of ops that autograd numbered on the way to one is a forward pass.
void AddPassesOfOps(const Timeline& timeline, ThreadIndex loop, std::vector<PartSpan>& found) {
  const bool has_modules = std::ranges::count(found, PartKind::kForward, &PartSpan::kind) > 0;
  std::vector<PartSpan> events;
  for (const PartSpan& span : found) {
    if (span.kind == PartKind::kOptimizer || span.kind == PartKind::kData)
      events.push_back({{span.interval.begin, span.interval.begin}, span.kind});
  }
  for (ThreadIndex thread = 0; thread < timeline.threads.size(); ++thread) {
    if (timeline.threads[thread].process != timeline.threads[loop].process) continue;
    const Spans& spans = timeline.spans(thread);
    Nanos inside_until = 0;
    for (const SpanIndex span : spans.indices()) {
      const Interval interval = spans.interval(span);
      const SpanKind kind = spans.kind(span);
      if (interval.begin < inside_until) continue;
      if (kind == SpanKind::kLoaderNext) inside_until = interval.end;
      if (kind != SpanKind::kOp) continue;
      inside_until = interval.end;
      if (spans.Find(span, Attribute::kBackwardOf) ||
          IsBackwardOp(timeline.symbols->text(spans.name(span)))) {
        events.push_back({interval, PartKind::kBackward});
      } else if (thread == loop && spans.Find(span, Attribute::kSequence)) {
        events.push_back({interval, PartKind::kForward});
      }
    }
  }
  SortOutermostFirst(events);
  std::vector<PartSpan> runs;
  for (const PartSpan& event : events) {
    if (runs.empty() || runs.back().kind != event.kind) runs.push_back(event);
    runs.back().interval = runs.back().interval.Hull(event.interval);
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    const bool leads_to_backward = i + 1 < runs.size() && runs[i + 1].kind == PartKind::kBackward;
    if (runs[i].kind == PartKind::kBackward ||
        (runs[i].kind == PartKind::kForward && leads_to_backward && !has_modules)) {
      found.push_back(runs[i]);
    }
  }
}

// For a GPU, autograd runs on a thread of its own, and only that thread's stack shows a module.
void AddRecomputation(const Timeline& timeline, ThreadIndex loop, LoopStacks& stacks,
                      std::vector<PartSpan>& found) {
  std::vector<Interval> backward;
  for (const PartSpan& span : found) {
    if (span.kind == PartKind::kBackward) backward.push_back(span.interval);
  }
  backward = Union(std::move(backward));
  std::vector<Interval> in_modules;
  for (const ThreadIndex feeder : FindFeeders(timeline, loop)) {
    const std::vector<Sample>& samples = timeline.threads[feeder].samples;
    for (size_t i = 0; i + 1 < samples.size(); ++i) {
      if (!stacks.RunsModule(samples[i].stack)) continue;
      for (const Interval pass : Overlapping(backward, {samples[i].time, samples[i].time + 1}))
        in_modules.push_back(pass.Intersect({samples[i].time, samples[i + 1].time}));
    }
  }
  for (const Interval interval : Union(std::move(in_modules)))
    found.push_back({interval, PartKind::kRecompute});
}

// Visits the spans in order of their begins, the outermost first.
void ForEachPartSpan(const Timeline& timeline, ThreadIndex loop, LoopStacks& stacks,
                     PartSpanVisitor visit) {
  const bool is_imported = !timeline.segment.imported_from().empty();
  // The recorded spans are in that order already, and may be too many to copy.
  if (!is_imported && !timeline.has_device())
    return ForEachRecordedPartSpan(timeline.spans(loop), visit);
  std::vector<PartSpan> spans;
  ForEachRecordedPartSpan(timeline.spans(loop),
                          [&](const PartSpan& span) { spans.push_back(span); });
  if (is_imported) AddPassesOfOps(timeline, loop, spans);
  if (timeline.has_device()) AddRecomputation(timeline, loop, stacks, spans);
  SortOutermostFirst(spans);
  std::ranges::for_each(spans, visit);
}

Frame FrameOfPartSpan(const PartSpan& span, Symbols& symbols) {
  if (span.kind == PartKind::kSpan) return {span.name, symbols.Intern(kUserSpanFile)};
  return {IsStandard(span.kind) ? symbols.Intern(NameOf(span.kind)) : span.name,
          symbols.Intern(kPartSpanFile)};
}

}  // namespace

std::vector<PartSlice> FindPartSlices(const Timeline& timeline, ThreadIndex loop,
                                      LoopStacks& stacks) {
  std::vector<PartSlice> slices;
  std::vector<PartSlice> open = {{timeline.extent()}};
  Nanos now = timeline.extent().begin;
  const auto advance_to = [&](Nanos time) {
    while (!open.empty()) {
      const Nanos end = std::min(time, open.back().interval.end);
      if (now < end) slices.emplace_back(open.back()).interval = {std::exchange(now, end), end};
      if (time < open.back().interval.end) break;
      open.pop_back();
    }
  };
  ForEachPartSpan(timeline, loop, stacks, [&](const PartSpan& span) {
    advance_to(span.interval.begin);
    if (open.empty() || open.size() > kMaxOpenPartSpans) return;
    const PartSlice outer = open.back();
    const Interval interval = span.interval.Intersect(outer.interval);
    if (interval.empty()) return;
    const StackId stack =
        timeline.symbols->Push(outer.spans, FrameOfPartSpan(span, *timeline.symbols));
    open.push_back({interval, stack, outer.in_backward || span.kind == PartKind::kBackward});
    const bool repeats = span.kind == PartKind::kSpan && slices.size() > 1 &&
                         slices.back().spans == outer.spans && slices.end()[-2].spans == stack;
    if (repeats && slices.back().interval.length() < kSpanOverheadNs) {
      now = slices.end()[-2].interval.begin;
      slices.resize(slices.size() - 2);
    }
  });
  advance_to(kForever);
  return slices;
}

std::vector<PartSlice> CutAtWaits(std::vector<PartSlice> slices, const Spans& spans) {
  std::vector<Interval> waits;
  for (const SpanIndex span : spans.indices()) {
    if (spans.kind(span) == SpanKind::kLockWait || AwaitsResult(spans, span))
      waits.push_back(spans.interval(span));
  }
  if (waits.empty()) return slices;
  waits = Union(std::move(waits));
  std::vector<PartSlice> pieces;
  for (const PartSlice& slice : slices) {
    const auto add = [&](Interval part, PartSlice::Cut cut) {
      if (part == slice.interval) cut = PartSlice::Cut::kWhole;
      pieces.push_back({part, slice.spans, slice.in_backward, cut});
    };
    Divide(
        slice.interval, waits, std::identity(),
        [&](Interval /*wait*/, Interval part) { add(part, PartSlice::Cut::kWait); },
        [&](Interval part) { add(part, PartSlice::Cut::kBetweenWaits); });
  }
  return pieces;
}

}  // namespace stepscope

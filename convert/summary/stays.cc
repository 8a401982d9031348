#include "convert/summary/stays.h"

#include <algorithm>
#include <optional>

namespace stepscope {
namespace {

// A job that is interrupted unwinds, so its latest place may not be the one where it hung.
bool Supersedes(Nanos later_length, Nanos earlier_length) {
  return earlier_length < kLongStay || later_length >= earlier_length;
}

void SetWindow(Interval interval, proto::Stay& stay) {
  stay.mutable_window()->set_begin_ns(interval.begin);
  stay.mutable_window()->set_end_ns(interval.end);
}

// A process that is being killed has no frames, and is then sampled as if it were exiting.
bool IsPlace(const Timeline& timeline, StackId stack, Interval stay) {
  if (stack == kNoStack) return false;
  return stay.length() >= kLongStay ||
         !timeline.symbols->text(timeline.symbols->Frames(stack).front().file).empty();
}

void NoteStack(const Timeline& timeline, const Track& loop, Interval tail,
               proto::Summary& summary) {
  std::pair<StackId, Interval> best;
  const auto end = loop.samples.end();
  for (auto first = std::ranges::lower_bound(loop.samples, tail.begin, {}, &Sample::time);
       first != end;) {
    const auto next =
        std::find_if(first, end, [&](const Sample& s) { return s.stack != first->stack; });
    const Interval stay{first->time, next != end ? next->time : tail.end};
    if (IsPlace(timeline, first->stack, stay) && Supersedes(stay.length(), best.second.length()))
      best = {first->stack, stay};
    first = next;
  }
  if (best.first == kNoStack) return;
  for (const Frame& frame : timeline.symbols->Frames(best.first))
    *summary.mutable_at_stack()->add_stack() = timeline.symbols->Stored(frame);
  SetWindow(best.second, *summary.mutable_at_stack());
}

void NoteCollective(const Timeline& timeline, const Track& thread, Interval tail,
                    proto::Summary& summary) {
  const Spans& spans = thread.spans;
  for (const SpanIndex span : spans.BeginningIn(tail)) {
    if (spans.kind(span) != SpanKind::kCollective ||
        spans.interval(span).length() < LengthOf(summary.in_collective()))
      continue;
    proto::Stay& stay = *summary.mutable_in_collective();
    stay.set_collective(timeline.symbols->text(spans.name(span)));
    stay.set_group(static_cast<uint32_t>(spans.Number(span, Attribute::kGroup)));
    stay.set_unfinished(spans.Flag(span, Attribute::kClipped) &&
                        spans.interval(span).end >= tail.end);
    SetWindow(spans.interval(span), stay);
  }
}

void MergeStay(proto::Stay later, proto::Stay& earlier) {
  const auto same_frame = [](const proto::Frame& a, const proto::Frame& b) {
    return a.line() == b.line() && a.function() == b.function() && a.file() == b.file();
  };
  if (later.window().begin_ns() - earlier.window().end_ns() < kLongStay &&
      later.collective() == earlier.collective() && earlier.has_window() &&
      std::ranges::equal(later.stack(), earlier.stack(), same_frame)) {
    later.mutable_window()->set_begin_ns(earlier.window().begin_ns());
  }
  if (Supersedes(LengthOf(later), LengthOf(earlier))) earlier = std::move(later);
}

}  // namespace

void NoteStays(const Timeline& timeline, const Schedule& schedule, proto::Summary& summary) {
  const Track& loop = timeline.threads[*schedule.thread];
  Interval tail = timeline.window();
  for (const Period& period : schedule.periods) {
    if (period.is_step()) tail.begin = period.host_extent().end;
  }
  const proto::Process* process = timeline.FindProcess(loop.process);
  if (process != nullptr && process->end_ns() != 0)
    tail.end = std::min(tail.end, process->end_ns());
  NoteStack(timeline, loop, tail, summary);
  for (const Track& thread : timeline.threads) {
    if (thread.process == loop.process) NoteCollective(timeline, thread, tail, summary);
  }
}

void MergeStays(const proto::Summary& next, proto::Summary& merged) {
  if (!next.steps().empty()) {
    merged.clear_at_stack();
    merged.clear_in_collective();
  }
  if (next.has_at_stack()) MergeStay(next.at_stack(), *merged.mutable_at_stack());
  if (next.has_in_collective()) MergeStay(next.in_collective(), *merged.mutable_in_collective());
}

}  // namespace stepscope

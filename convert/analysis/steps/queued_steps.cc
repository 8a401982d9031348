#include "convert/analysis/steps/queued_steps.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace stepscope {
namespace {

// A wait of this many mean steps was for the work of more than one.
constexpr double kStepsInLongWait = 1.5;
// A call that a full queue holds back takes at least this many times as long as one that it does
// not.
constexpr Nanos kHeldBackCall = 20;
constexpr size_t kFewestFillingSteps = 8;
// Stopping the tracer takes longer than this, and starting it does not.
constexpr Nanos kLongSwitch = 10 * kMillisecond;
// The steps in the queue may take this many times as long as the others.
constexpr double kMostOverPace = 1.5;
// The work that a call has queued may keep the loop off its core for a few time slices.
constexpr Nanos kLongestWayToWait = 20 * kMillisecond;

bool QueuesWorkOnCpu(const Timeline& timeline) {
  return timeline.segment.framework() == proto::JAX && !timeline.has_device();
}

// What the loop did in one step, or after the last.
struct QueueUse {
  Interval wait;             // The longest wait for a result.
  bool interrupted = false;  // By work during which the queue may have emptied unseen.
  bool switches_tracer = false;
  absl::flat_hash_set<int64_t> called;
  Nanos call_ns = 0;
};

QueueUse QueueUseIn(const Spans& spans, Interval interval) {
  QueueUse use;
  for (const SpanIndex span : spans.BeginningIn(interval)) {
    const SpanKind kind = spans.kind(span);
    const Interval whole = spans.interval(span);
    use.interrupted |= kind == SpanKind::kCompile || kind == SpanKind::kCheckpoint;
    use.switches_tracer |= kind == SpanKind::kOverhead && whole.length() > kLongSwitch;
    if (whole.end > interval.end) continue;
    if (kind == SpanKind::kForward && spans.Flag(span, Attribute::kOpaque)) {
      use.called.insert(spans.Number(span, Attribute::kObject));
      use.call_ns += whole.length();
    } else if (AwaitsResult(spans, span) && whole.length() > use.wait.length()) {
      use.wait = whole;
    }
  }
  return use;
}

// Returns how many steps lead up to the change from short ones to ones of `pace_ns`. The steps lie
// between `edges`. A single slow one among the short ones does not end them.
size_t CountShortSteps(std::span<const Nanos> edges, double pace_ns) {
  Nanos shortest = kForever;
  for (size_t i = 1; i < edges.size(); ++i) shortest = std::min(shortest, edges[i] - edges[i - 1]);
  const double threshold = (pace_ns + static_cast<double>(shortest)) / 2;
  std::pair<double, size_t> best;
  for (size_t i = 1; i < edges.size(); ++i) {
    const double lead =
        static_cast<double>(i) * threshold - static_cast<double>(edges[i] - edges[0]);
    if (lead > best.first) best = {lead, i};
  }
  return best.second;
}

// Appends the ends of `count` equal steps that fill `interval`.
void AddEvenEnds(Interval interval, size_t count, std::vector<Nanos>& ends) {
  const Nanos length = interval.length() / static_cast<Nanos>(count);
  for (size_t left = count; left-- > 0;)
    ends.push_back(interval.end - static_cast<Nanos>(left) * length);
}

// `edges` are of steps that began with an empty queue, and `wait` emptied it again. Returns when
// their work ended, or nothing if the loop did not run ahead.
std::vector<Nanos> EndsOfWork(std::span<const Nanos> edges, Interval wait) {
  const size_t count = edges.size() - 1;
  const double pace_ns = static_cast<double>(wait.end - edges[0]) / static_cast<double>(count);
  if (count < 2 || pace_ns < kMicrosecond || Length(wait) < kStepsInLongWait * pace_ns) return {};
  std::vector<Nanos> ends;
  const size_t filling = CountShortSteps(edges, pace_ns);
  if (filling == 0) return {};
  if (filling + 1 >= count) {
    AddEvenEnds({edges[0], wait.end}, count, ends);
    return ends;
  }
  // Each later step ends when the work of an earlier one does, so those edges are true ones.
  const Interval head{edges[0], edges[filling + 1]};
  Interval tail{edges.back(), wait.end};
  // If the loop did more before it waited, that may have queued ops outside any jitted function, as
  // an evaluation does. Otherwise a long wait means that the last steps were heavy.
  if (const size_t held_back = count - filling - 1; held_back >= kFewestFillingSteps) {
    const Nanos usual_ns = (edges.back() - head.end) / static_cast<Nanos>(held_back);
    const Nanos expected_ns = usual_ns * static_cast<Nanos>(filling + 1);
    if (wait.begin - edges.back() > usual_ns &&
        Length(head) + Length(tail) > kMostOverPace * static_cast<double>(expected_ns))
      tail.end = std::min(tail.end, tail.begin + std::max(usual_ns, expected_ns - head.length()));
  }
  const double head_share = Length(head) / (Length(head) + Length(tail));
  const size_t in_head =
      std::clamp<size_t>(std::llround(head_share * static_cast<double>(filling + 1)), 1, filling);
  AddEvenEnds(head, in_head, ends);
  std::ranges::copy(edges.subspan(filling + 2), std::back_inserter(ends));
  AddEvenEnds(tail, filling + 1 - in_head, ends);
  return ends;
}

// A wait after a call of some other function, such as one that evaluates, may be for that alone.
bool WaitsForSteps(const Spans& spans, Interval last_step, Interval wait) {
  const QueueUse step = QueueUseIn(spans, last_step);
  const QueueUse since = QueueUseIn(spans, {last_step.end, wait.begin});
  return !step.called.empty() && !since.interrupted &&
         std::ranges::all_of(since.called,
                             [&](int64_t each) { return step.called.contains(each); });
}

// Returns the end of the wait for a result that comes right after `ends[step]`, if there is one.
std::optional<Nanos> EndOfWaitAfter(const Spans& spans, std::span<const Nanos> ends, size_t step) {
  if (step >= ends.size() || ends[step] == kForever) return std::nullopt;
  const Nanos next_end = step + 1 < ends.size() ? ends[step + 1] : kForever;
  for (const SpanIndex span :
       spans.BeginningIn({ends[step], std::min(ends[step] + kLongestWayToWait, next_end)})) {
    const SpanKind kind = spans.kind(span);
    const Nanos end = spans.interval(span).end;
    const bool begins_next_step = kind == SpanKind::kLoaderNext || kind == SpanKind::kBackward;
    if (begins_next_step && end > ends[step]) break;
    if (AwaitsResult(spans, span))
      return end < next_end && Completed(spans, span) ? std::optional(end) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

void EndAtOwnResults(const Spans& spans, std::optional<Nanos> cut, std::vector<Nanos>& ends) {
  std::optional<Nanos> before;
  std::optional<Nanos> next = EndOfWaitAfter(spans, ends, 0);
  for (size_t step = 0; step < ends.size(); ++step) {
    const std::optional<Nanos> own = std::exchange(next, EndOfWaitAfter(spans, ends, step + 1));
    if (own && (before || next || own == cut)) ends[step] = *own;
    before = own;
  }
}

void SpreadWaitsForQueue(const Timeline& timeline, const Spans& spans, Nanos begin, bool begins_run,
                         const std::vector<Interval>& validation, std::vector<Nanos>& ends) {
  if (!QueuesWorkOnCpu(timeline) || ends.empty()) return;
  std::vector<Nanos> edges = {begin};
  edges.insert(edges.end(), ends.begin(), ends.end());
  if (timeline.segment.last()) edges.push_back(timeline.extent().end);
  // The queue was last empty at `emptied`, and `first` is the step that went on from there.
  constexpr Nanos kUnknown = -1;
  Nanos emptied = begins_run ? begin : kUnknown;
  size_t first = 0;
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    const QueueUse use = QueueUseIn(spans, {edges[i], edges[i + 1]});
    const bool waits = !use.wait.empty() && use.wait.end < edges[i + 1];
    if (waits && emptied != kUnknown && i > first + 1 &&
        Overlapping(validation, {edges[first], use.wait.end}).empty() &&
        WaitsForSteps(spans, {edges[i - 1], edges[i]}, use.wait)) {
      std::vector<Nanos> run = {emptied};
      std::ranges::copy(std::span(edges).subspan(first + 1, i - first), std::back_inserter(run));
      const std::vector<Nanos> done = EndsOfWork(run, use.wait);
      if (!done.empty() && first > 0) ends[first - 1] = emptied;
      std::ranges::copy(done, std::span(ends).subspan(first).begin());
    }
    // A step that stalls after the wait does so with an empty queue, and is no part of a run.
    const QueueUse rest = waits ? QueueUseIn(spans, {use.wait.end, edges[i + 1]}) : use;
    if (rest.interrupted || (waits && rest.switches_tracer)) {
      emptied = edges[i + 1];
      first = i + 1;
    } else if (waits) {
      emptied = use.wait.end;
      first = i;
    }
  }
}

size_t CountStepsThatFillQueue(const Timeline& timeline, const Spans& spans,
                               std::span<const Period> steps) {
  if (!QueuesWorkOnCpu(timeline) || steps.size() <= kFewestFillingSteps) return 0;
  // The first steps compile, and may wait for that result.
  size_t first = 0;
  std::vector<Nanos> call_ns;
  for (size_t i = 0; i < steps.size(); ++i) {
    const QueueUse use = QueueUseIn(spans, steps[i].extent());
    if (use.interrupted || !use.wait.empty()) {
      if (i >= kFewestFillingSteps) break;
      first = i + 1;
    }
    call_ns.push_back(use.call_ns);
  }
  if (call_ns.size() <= first + kFewestFillingSteps) return 0;
  std::vector<Nanos> edges = {0};
  for (const Nanos ns : std::span(call_ns).subspan(first)) edges.push_back(edges.back() + ns);
  const auto median_of = [](std::span<const Nanos> some) {
    std::vector<Nanos> sorted(some.begin(), some.end());
    std::ranges::sort(sorted);
    return sorted[sorted.size() / 2];
  };
  const Nanos held_back_ns = median_of(std::span(call_ns).last(3));
  const size_t filling = CountShortSteps(edges, static_cast<double>(held_back_ns));
  if (filling < kFewestFillingSteps || first + filling >= call_ns.size()) return 0;
  const Nanos free_ns = median_of(std::span(call_ns).subspan(first, filling));
  // Steps that have been given their share of a wait are as long as the later ones.
  const bool were_shorter =
      steps[first + filling / 2].length() + held_back_ns / 2 < steps[call_ns.size() - 1].length();
  return were_shorter && free_ns * kHeldBackCall < held_back_ns ? first + filling : 0;
}

}  // namespace stepscope

#include "convert/analysis/steps/step_ends.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "convert/analysis/steps/cycles.h"
#include "convert/analysis/steps/queued_steps.h"

namespace stepscope {
namespace {

using Times = std::vector<Nanos>;

// Calls of the model are a loop of their own from this many times those that one optimizer step
// had.
constexpr int kCallsThatOutweighAStep = 10;

// Returns the spans of `kind` that are not inside another of that kind, nor part of making a batch
// or of a compiled function. Spans that only detail windows record are skipped.
std::vector<SpanIndex> Outermost(const Spans& spans, SpanKind kind) {
  std::vector<SpanIndex> found;
  Interval enclosing;
  for (const SpanIndex span : spans.indices()) {
    const SpanKind seen = spans.kind(span);
    const bool shields =
        seen == SpanKind::kFetch || seen == SpanKind::kWorkerStart || seen == SpanKind::kCallback;
    if (seen != kind && !shields) continue;
    const Interval interval = spans.interval(span);
    // An instant at the very start of a span came before it.
    if (interval.begin < enclosing.end && interval.end > enclosing.begin) continue;
    if (spans.Flag(span, Attribute::kTraced) && !spans.Flag(span, Attribute::kOpaque)) continue;
    if (interval.end > enclosing.end) enclosing = interval;
    if (seen == kind) found.push_back(span);
  }
  return found;
}

// A step is one round of calls: it is over when an object that was already called is called again.
// So several optimizers make one step, and so do an encoder, a decoder and a loss. A new optimizer
// with a backward pass of its own, as for the next fold or task, begins a new round.
Times EndsOfRounds(const Spans& spans, SpanKind kind, Nanos after = 0) {
  Times ends;
  absl::flat_hash_set<int64_t> called;
  SpanIndex scanned = 0;
  for (const SpanIndex span : Outermost(spans, kind)) {
    for (bool is_new = false; kind == SpanKind::kOptimizerStep && scanned < span; ++scanned) {
      is_new |= spans.kind(scanned) == SpanKind::kOptimizerSetup;
      if (is_new && spans.kind(scanned) == SpanKind::kBackward) called.clear();
    }
    if (!Completed(spans, span) || spans.interval(span).end <= after) continue;
    const int64_t object = spans.Number(span, Attribute::kObject);
    if (called.empty() || called.contains(object)) {
      called.clear();
      ends.emplace_back();
    }
    called.insert(object);
    ends.back() = spans.interval(span).end;
  }
  return ends;
}

// A step is over when the loop next asks a loader that has already served it. If the loop never
// does, the step ends with the model's last call.
Times EndsOfBatches(const Spans& spans) {
  Times ends;
  absl::flat_hash_set<int64_t> served;
  Nanos last_served = 0;
  for (const SpanIndex span : Outermost(spans, SpanKind::kLoaderNext)) {
    const int64_t loader = spans.Number(span, Attribute::kObject);
    if (served.contains(loader)) {
      served.clear();
      ends.push_back(spans.interval(span).begin);
    }
    if (!Completed(spans, span)) continue;
    served.insert(loader);
    last_served = spans.interval(span).end;
  }
  if (served.empty()) return ends;
  Nanos last_call = 0;
  for (const SpanIndex span : spans.BeginningIn({last_served, kForever})) {
    const SpanKind kind = spans.kind(span);
    if ((kind == SpanKind::kForward || kind == SpanKind::kBackward) && Completed(spans, span)) {
      last_call = std::max(last_call, spans.interval(span).end);
    }
  }
  if (last_call != 0) ends.push_back(last_call);
  return ends;
}

// A training step passes these stages in order: data, forward, backward, optimizer.
constexpr int kStageCount = 4;

std::optional<int> StageOf(SpanKind kind) {
  switch (kind) {
    case SpanKind::kLoaderStart:
    case SpanKind::kLoaderNext:
      return 0;
    case SpanKind::kForward:
      return 1;
    case SpanKind::kBackward:
      return 2;
    case SpanKind::kOptimizerStep:
      return 3;
    default:
      return std::nullopt;
  }
}

// Samples can miss any one kind of span, so no single kind can mark the steps. A step is over when
// the loop goes back to an earlier stage. `known_to_step` says that earlier segments had such
// steps.
Times EndsOfGuessedStages(const Spans& spans, std::optional<Nanos> cut, bool known_to_step) {
  Times ends;
  std::optional<int> last;
  for (const SpanIndex span : spans.indices()) {
    const std::optional<int> stage = StageOf(spans.kind(span));
    if (!stage) continue;
    if (!spans.Flag(span, Attribute::kGuessed)) return {};
    if (last > stage) ends.push_back(spans.interval(span).begin);
    known_to_step |= last && last != stage;
    last = stage;
  }
  if (cut && last && known_to_step) ends.push_back(*cut);
  return ends;
}

SpanKind KindOf(proto::StepRule rule) {
  switch (rule) {
    case proto::RULE_MARKER:
      return SpanKind::kStepMarker;
    case proto::RULE_REQUEST:
      return SpanKind::kRequestEnd;
    case proto::RULE_COMPILED_CALL:
      return SpanKind::kCompiledCall;
    case proto::RULE_OPTIMIZER:
      return SpanKind::kOptimizerStep;
    case proto::RULE_BATCH:
      return SpanKind::kLoaderNext;
    case proto::RULE_BACKWARD:
      return SpanKind::kBackward;
    default:
      return SpanKind::kForward;
  }
}

bool HasBackwardIn(const Spans& spans, Interval interval) {
  return std::ranges::any_of(spans.BeginningIn(interval), [&](SpanIndex span) {
    return spans.kind(span) == SpanKind::kBackward;
  });
}

// Returns the end of the optimizer steps that came before any gradient, as when PyTorch's
// checkpoint API makes an optimizer's state. They are real steps if the next has no backward pass
// either. One with a backward pass inside it, in a closure, is always real.
std::optional<Nanos> StrayEnd(const Spans& spans) {
  std::optional<Nanos> end;
  for (const SpanIndex span : spans.indices()) {
    if (spans.kind(span) != SpanKind::kOptimizerStep || !Completed(spans, span)) continue;
    if (!spans.Flag(span, Attribute::kGradOff) || HasBackwardIn(spans, spans.interval(span)))
      return end && HasBackwardIn(spans, {*end, spans.interval(span).end}) ? end : std::nullopt;
    end = spans.interval(span).end;
  }
  return end;
}

// Optimizer steps that end by `stray_end` do not count.
StepEnds ApplyBestRule(const Spans& spans, proto::StepRule weakest, std::optional<Nanos> cut,
                       Nanos stray_end) {
  if (weakest == proto::RULE_REQUEST) weakest = proto::RULE_NONE;
  for (int number = proto::RULE_MARKER; number >= std::max<int>(weakest, 1); --number) {
    const auto rule = static_cast<proto::StepRule>(number);
    const Nanos after = rule == proto::RULE_OPTIMIZER ? stray_end : 0;
    Times times =
        rule == proto::RULE_BATCH ? EndsOfBatches(spans) : EndsOfRounds(spans, KindOf(rule), after);
    // Recordings store the steps of guessed spans under the rule of markers.
    const bool guessed = rule == proto::RULE_MARKER && times.empty();
    if (guessed) times = EndsOfGuessedStages(spans, cut, weakest == rule);
    times.erase(std::unique(times.begin(), times.end()), times.end());
    if (!times.empty()) return {rule, std::move(times), guessed};
  }
  return {};
}

}  // namespace

StepEnds FindStepEnds(const Spans& spans, const proto::AnalyzerState& state,
                      std::optional<Nanos> cut) {
  const std::optional<Nanos> stray_end =
      state.rule() < proto::RULE_OPTIMIZER ? StrayEnd(spans) : std::nullopt;
  StepEnds ends = ApplyBestRule(spans, state.rule(), cut, stray_end.value_or(0));
  if (stray_end && ends.rule < proto::RULE_OPTIMIZER && ends.times.size() < 2 &&
      state.rule() == proto::RULE_NONE) {
    ends = ApplyBestRule(spans, state.rule(), cut, 0);  // There is no loop to prefer to it.
  } else if (ends.rule <= proto::RULE_OPTIMIZER) {
    ends.stray_end = stray_end;
  }
  if (ends.rule <= proto::RULE_OPTIMIZER && ends.rule != proto::RULE_BATCH)
    EndAtOwnResults(spans, cut, ends.times);
  if (ends.rule == proto::RULE_OPTIMIZER) {
    ends.in_cycles = state.in_cycles();
    JoinCycles(spans, ends);
  } else if (ends.rule < proto::RULE_OPTIMIZER && !ends.times.empty() && !stray_end) {
    NoteFirstRollout(spans, ends);
  }
  return ends;
}

std::optional<StepEnds> FindInferenceAfter(const Spans& spans, Nanos step_end) {
  Times calls = EndsOfRounds(spans, SpanKind::kForward, step_end);
  const auto before = std::ssize(EndsOfRounds(spans, SpanKind::kForward)) - std::ssize(calls);
  if (std::ssize(calls) < kCallsThatOutweighAStep * std::max<ptrdiff_t>(1, before) ||
      HasBackwardIn(spans, {step_end, kForever})) {
    return std::nullopt;
  }
  return StepEnds{.rule = proto::RULE_FORWARD, .times = std::move(calls), .stray_end = step_end};
}

std::vector<Nanos> PossibleStepEnds(const Spans& spans, proto::StepRule rule) {
  Times times;
  if (rule == proto::RULE_MARKER) times = EndsOfGuessedStages(spans, std::nullopt, false);
  for (const SpanIndex span : Outermost(spans, KindOf(rule))) {
    times.push_back(rule == proto::RULE_BATCH ? spans.interval(span).begin
                                              : spans.interval(span).end);
  }
  Times at_results = times;
  EndAtOwnResults(spans, std::nullopt, at_results);
  times.insert(times.end(), at_results.begin(), at_results.end());
  return times;
}

// If many steps had only one sample outside their longest stage, others probably had none, and were
// joined with the next.
bool MissesStepEnds(const Track& thread, const StepEnds& ends) {
  if (!ends.guessed) return false;
  const auto samples_before = [&](Nanos time) {
    return std::ranges::lower_bound(thread.samples, time, {}, &Sample::time);
  };
  size_t barely_seen = 0;
  Nanos begin = 0;
  for (const Nanos end : ends.times) {
    std::array<int64_t, kStageCount> samples{};
    for (const SpanIndex span : thread.spans.BeginningIn({std::exchange(begin, end), end})) {
      const Interval interval = thread.spans.interval(span);
      if (const std::optional<int> stage = StageOf(thread.spans.kind(span)))
        samples[*stage] += samples_before(interval.end) - samples_before(interval.begin);
    }
    if (std::reduce(samples.begin(), samples.end()) - std::ranges::max(samples) <= 1) ++barely_seen;
  }
  return barely_seen >= 4 && 8 * barely_seen > ends.times.size();
}

}  // namespace stepscope

#include "convert/analysis/parts/loop_paths.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "convert/model/frameworks.h"
#include "convert/model/symbols.h"

namespace stepscope {
namespace {

using LoopCalls = std::vector<LoopCall>;

// A span was opened in the innermost function that holds this much of its time.
constexpr double kMostOfSpan = 0.9;

struct StoredPath {
  LoopCalls user_spans;
  LoopCalls spans;  // Those whose place the stack does not show.
  LoopCalls stack;
  LoopPath path;
};

// "step 17" and "step#18" are one part.
std::string_view WithoutCounter(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  const bool counts =
      last > 0 && last < name.size() - 1 && (name[last] == ' ' || name[last] == '#');
  return counts ? name.substr(0, last) : name;
}

LoopCall CallOf(const proto::Frame& frame) {
  const std::string_view file = frame.file();
  if (file != kUserSpanFile && file != kPartSpanFile && file != kPartCallFile &&
      file != kAnnotationFile) {
    return {PartKind::kFunction, frame.function(), file};
  }
  if (const auto kind = StandardPartNamed(frame.function())) return {*kind};
  if (file == kPartSpanFile) return {PartKind::kFunction, frame.function()};
  return {PartKind::kSpan, WithoutCounter(frame.function())};
}

StoredPath ReadStoredPath(const proto::Summary& summary, const proto::Charge& charge) {
  StoredPath stored;
  for (const uint32_t index : charge.cause()) {
    const proto::Frame& frame = summary.frames(static_cast<int>(index));
    const LoopCall call = CallOf(frame);
    if (frame.file() == kPartCallFile && frame.line() > 0 && !stored.stack.empty())
      stored.path.model_caller = {stored.stack.back().file, frame.line()};
    if (frame.file() != kUserSpanFile && frame.file() != kPartSpanFile) {
      stored.stack.push_back(call);
    } else {
      (call.kind == PartKind::kSpan ? stored.user_spans : stored.spans).push_back(call);
    }
    stored.path.line = frame.line();
  }
  std::erase_if(stored.spans,
                [&](const LoopCall& span) { return std::ranges::count(stored.stack, span) > 0; });
  return stored;
}

// Prefill and decoding are two halves of one call, so they must come out side by side.
LoopCall AnchorKeyOf(const LoopCall& span) {
  return span.kind == PartKind::kPrefill ? LoopCall{PartKind::kDecode} : span;
}

// Returns the calls that most of the time of `paths` lies under, short of any standard part.
LoopCalls CommonCallers(std::vector<const StoredPath*> paths) {
  double total_ns = 0;
  for (const StoredPath* stored : paths) total_ns += stored->path.ns;
  for (LoopCalls callers;;) {
    const size_t depth = callers.size();
    std::erase_if(paths, [&](const StoredPath* stored) {
      return stored->stack.size() <= depth ||
             (depth > 0 && stored->stack[depth - 1] != callers.back());
    });
    std::map<LoopCall, double> callees;
    for (const StoredPath* stored : paths) callees[stored->stack[depth]] += stored->path.ns;
    const auto most = std::ranges::find_if(
        callees, [&](const auto& callee) { return callee.second > kMostOfSpan * total_ns; });
    if (most == callees.end() || IsStandard(most->first.kind)) return callers;
    callers.push_back(most->first);
  }
}

// Applies the rules by which standard parts nest.
void AppendCall(const LoopCall& call, LoopCalls& calls) {
  const auto find = [&](PartKind kind) { return std::ranges::find(calls, kind, &LoopCall::kind); };
  const auto is_in = [&](PartKind kind) { return find(kind) != calls.end(); };
  // An optimizer that is given a closure runs the rest of the step inside its own.
  if (call.kind == PartKind::kForward || call.kind == PartKind::kBackward ||
      (call.kind == PartKind::kFunction && IsOptimizersClosure(call.name))) {
    calls.erase(find(PartKind::kOptimizer), calls.end());
  }
  if (!IsStandard(call.kind)) return calls.push_back(call);
  // A dataset's transforms may be modules.
  if (is_in(PartKind::kData)) return;
  const bool runs_again = call.kind == PartKind::kForward && is_in(PartKind::kBackward);
  const PartKind kind = runs_again ? PartKind::kRecompute : call.kind;
  if (!is_in(kind)) calls.push_back({kind});
}

LoopCalls JoinCalls(const StoredPath& stored, const std::map<LoopCall, LoopCalls>& anchors) {
  LoopCalls calls = stored.user_spans;
  const LoopCalls& stack = stored.stack.empty() && !stored.spans.empty()
                               ? anchors.at(AnchorKeyOf(stored.spans.front()))
                               : stored.stack;
  auto next = stack.begin();
  for (const LoopCall& span : stored.spans) {
    if (span.kind == PartKind::kRecompute) continue;
    const auto place = std::ranges::mismatch(stack, anchors.at(AnchorKeyOf(span))).in1;
    for (; next < place; ++next) AppendCall(*next, calls);
    AppendCall(span, calls);
  }
  for (; next < stack.end(); ++next) AppendCall(*next, calls);
  // Another thread's stack showed this, so it lies below all that the loop's own stack shows.
  if (std::ranges::count(stored.spans, PartKind::kRecompute, &LoopCall::kind) > 0)
    AppendCall({PartKind::kRecompute}, calls);
  // A batch may also come from a queue, or be taken inside a compiled function.
  if (IsBatchWait(stored.path.category)) AppendCall({PartKind::kData}, calls);
  return calls;
}

// On the CPU a jitted call returns before its work is done, and the loop waits for that elsewhere.
// The launch is known only if there is just one such function.
void MoveKernelsToTheirCall(std::vector<LoopPath>& paths) {
  std::map<LoopCalls, double> callers;  // Each ends in a compiled call.
  for (const LoopPath& path : paths) {
    const auto call = std::ranges::find_if(path.calls, IsCompiledCall);
    if (call != path.calls.end()) callers[{path.calls.begin(), call + 1}] += path.ns;
  }
  const auto is_other = [&](const auto& caller) {
    return caller.first.back() != callers.begin()->first.back();
  };
  if (callers.empty() || std::ranges::any_of(callers, is_other)) return;
  const auto most = std::ranges::max_element(callers, {}, [](auto& each) { return each.second; });
  for (LoopPath& path : paths) {
    if (IsKernel(path.category) && std::ranges::none_of(path.calls, IsCompiledCall))
      path.calls = most->first;
  }
}

// Spans that are too small to list would hide the parts inside them.
void DropSmallSpans(std::vector<LoopPath>& paths) {
  double total_ns = 0;
  std::map<std::string_view, double> span_ns;
  for (const LoopPath& path : paths) {
    total_ns += path.ns;
    for (const LoopCall& call : path.calls) {
      if (call.kind == PartKind::kSpan) span_ns[call.name] += path.ns;
    }
  }
  for (LoopPath& path : paths) {
    std::erase_if(path.calls, [&](const LoopCall& call) {
      return call.kind == PartKind::kSpan && span_ns[call.name] < kSmallestPart * total_ns;
    });
  }
}

}  // namespace

bool LoopCall::operator<(const LoopCall& other) const {
  return std::tie(kind, name, file) < std::tie(other.kind, other.name, other.file);
}

std::vector<LoopPath> LoopPathsOf(const proto::Summary& summary, const proto::PhaseTotals& totals) {
  const auto steps = static_cast<double>(std::max<int64_t>(1, totals.steps()));
  std::vector<StoredPath> all;
  ByCategory unplaced_ns{};
  for (const proto::Charge& charge : totals.charges())
    unplaced_ns[charge.category()] += charge.ns() / steps;
  for (const proto::Charge& charge : totals.loop_paths()) {
    if (charge.ns() <= 0) continue;
    LoopPath& path = all.emplace_back(ReadStoredPath(summary, charge)).path;
    path.category = charge.category();
    path.ns = charge.ns() / steps;
    unplaced_ns[path.category] -= path.ns;
  }

  std::map<LoopCall, std::vector<const StoredPath*>> by_span;
  for (const StoredPath& stored : all) {
    for (const LoopCall& span : stored.spans) {
      std::vector<const StoredPath*>& in_span = by_span[AnchorKeyOf(span)];
      if (!stored.stack.empty()) in_span.push_back(&stored);
    }
  }
  std::map<LoopCall, LoopCalls> anchors;
  for (auto& [span, in_span] : by_span) anchors[span] = CommonCallers(std::move(in_span));

  std::vector<LoopPath> paths;
  for (const StoredPath& stored : all)
    paths.emplace_back(stored.path).calls = JoinCalls(stored, anchors);
  if (summary.segment().framework() == proto::JAX) MoveKernelsToTheirCall(paths);
  DropSmallSpans(paths);
  // Old recordings have no paths, and neither has a segment with no thread.
  for (int category = 0; category < kCategoryCount; ++category) {
    if (unplaced_ns[category] >= 1)
      paths.push_back({.category = static_cast<Category>(category), .ns = unplaced_ns[category]});
  }
  return paths;
}

}  // namespace stepscope

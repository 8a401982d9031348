#include "convert/import/journal/python_functions.h"

#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

constexpr double kMuchOwnTime = 1. / 3;

// Visits each op with the op that called it, if one did.
template <typename Visit>
void ForEachOpWithCaller(const Spans& spans, Visit visit) {
  std::vector<SpanIndex> open;
  for (const SpanIndex span : spans.indices()) {
    if (spans.kind(span) != SpanKind::kOp) continue;
    while (!open.empty() && !spans.interval(open.back()).Contains(spans.interval(span)))
      open.pop_back();
    visit(span, open.empty() ? std::nullopt : std::optional(open.back()));
    open.push_back(span);
  }
}

absl::flat_hash_set<TextId> FindOpsToExpose(const Symbols& symbols, const Spans& spans) {
  struct Time {
    Nanos all = 0;
    Nanos in_other_ops = 0;
  };
  absl::flat_hash_map<TextId, Time> times;
  ForEachOpWithCaller(spans, [&](SpanIndex op, std::optional<SpanIndex> caller) {
    times[spans.name(op)].all += spans.interval(op).length();
    if (caller) times[spans.name(*caller)].in_other_ops += spans.interval(op).length();
  });
  absl::flat_hash_set<std::string_view> functions;
  for (const auto& [name, time] : times) {
    if (const auto function = PythonFunctionOfNode(symbols.text(name))) functions.insert(*function);
  }
  absl::flat_hash_set<TextId> exposed;
  for (const auto& [name, time] : times) {
    const std::string_view text = symbols.text(name);
    if (functions.contains(PythonFunctionOfNode(text).value_or(text)) &&
        static_cast<double>(time.all - time.in_other_ops) >
            kMuchOwnTime * static_cast<double>(time.all)) {
      exposed.insert(name);
    }
  }
  return exposed;
}

}  // namespace

void ExposePythonFunctions(const Symbols& symbols, Spans& spans) {
  const absl::flat_hash_set<TextId> exposed = FindOpsToExpose(symbols, spans);
  if (exposed.empty()) return;
  ForEachOpWithCaller(spans, [&](SpanIndex op, std::optional<SpanIndex> caller) {
    // Only an outermost op has its call stack.
    if (caller && exposed.contains(spans.name(*caller)) && !spans.Find(op, Attribute::kStack)) {
      if (const auto stack = spans.Find(*caller, Attribute::kStack))
        spans.AddAttributes(op, {{{Attribute::kStack, *stack}}});
    }
    if (!exposed.contains(spans.name(op))) return;
    spans.SetKind(op, SpanKind::kRange);
    // The engine has an op of its own around each node.
    if (caller && IsBackwardOp(symbols.text(spans.name(*caller))))
      spans.SetKind(*caller, SpanKind::kRange);
  });
}

}  // namespace stepscope

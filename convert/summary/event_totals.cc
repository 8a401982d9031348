#include "convert/summary/event_totals.h"

#include <vector>

#include "absl/container/flat_hash_map.h"

namespace stepscope {
namespace {

struct Tally {
  int64_t calls = 0;
  Nanos self_ns = 0;
};
using Tallies = absl::flat_hash_map<TextId, Tally>;

void AddTallies(const Tallies& tallies, const Symbols& symbols, EventTotals& totals) {
  for (const auto& [name, tally] : tallies) {
    proto::EventTotal& total = totals[symbols.text(name)];
    total.set_calls(total.calls() + tally.calls);
    total.set_self_ns(total.self_ns() + tally.self_ns);
  }
}

void TallyOps(const Spans& spans, Interval interval, Tallies& tallies) {
  std::vector<SpanIndex> enclosing;
  Nanos loading_until = 0;
  for (const SpanIndex span : spans.BeginningIn(interval)) {
    const Interval op = spans.interval(span);
    if (spans.kind(span) == SpanKind::kLoaderNext) loading_until = op.end;
    if (spans.kind(span) != SpanKind::kOp || op.begin < loading_until) continue;
    while (!enclosing.empty() && !spans.interval(enclosing.back()).Contains(op)) {
      enclosing.pop_back();
    }
    if (!enclosing.empty()) tallies[spans.name(enclosing.back())].self_ns -= op.length();
    Tally& tally = tallies[spans.name(span)];
    tally.calls += 1;
    tally.self_ns += op.length();
    enclosing.push_back(span);
  }
}

}  // namespace

void AddOps(const Timeline& timeline, uint32_t process, std::span<const Interval> intervals,
            EventTotals& totals) {
  Tallies tallies;
  for (const Track& thread : timeline.threads) {
    if (thread.process != process) continue;
    for (const Interval interval : intervals) TallyOps(thread.spans, interval, tallies);
  }
  AddTallies(tallies, *timeline.symbols, totals);
}

void AddKernels(const Timeline& timeline, EventTotals& totals) {
  Tallies tallies;
  for (const Device& device : timeline.devices) {
    for (const Track& stream : device.streams) {
      for (const SpanIndex span : stream.spans.indices()) {
        const SpanKind kind = stream.spans.kind(span);
        if (kind != SpanKind::kDeviceKernel && kind != SpanKind::kDeviceCollective) continue;
        Tally& tally = tallies[stream.spans.name(span)];
        tally.calls += 1;
        tally.self_ns += stream.spans.interval(span).length();
      }
    }
  }
  AddTallies(tallies, *timeline.symbols, totals);
}

}  // namespace stepscope

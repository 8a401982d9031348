#include "convert/analysis/summary/needless_work.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

constexpr int kMaxSettings = 64;

void AddOpPatternsOfThread(const Symbols& symbols, const Spans& spans, Interval interval,
                           proto::PhaseTotals& totals) {
  std::vector<SpanIndex> callers;
  Nanos counted_until = 0;
  for (const SpanIndex span : spans.BeginningIn(interval)) {
    const Interval op = spans.interval(span);
    if (spans.kind(span) != SpanKind::kOp || op.begin < counted_until) continue;
    while (!callers.empty() && !spans.interval(callers.back()).Contains(op)) callers.pop_back();
    const TextId caller = callers.empty() ? kNoText : spans.name(callers.back());
    callers.push_back(span);
    const char* pattern = PatternInsideOp(symbols.text(spans.name(span)), symbols.text(caller));
    if (pattern == nullptr) continue;
    proto::EventTotal& total = (*totals.mutable_patterns())[pattern];
    total.set_calls(total.calls() + 1);
    total.set_self_ns(total.self_ns() + op.length());
    counted_until = op.end;
  }
}

}  // namespace

void AddOpPatterns(const Timeline& timeline, uint32_t process, std::span<const Interval> intervals,
                   proto::PhaseTotals& totals) {
  for (const Track& thread : timeline.threads) {
    if (thread.process != process) continue;
    for (const Interval interval : intervals)
      AddOpPatternsOfThread(*timeline.symbols, thread.spans, interval, totals);
  }
}

void AddReprocessing(const Timeline& timeline, ThreadIndex loop,
                     std::span<const Interval> intervals, proto::PhaseTotals& totals) {
  const Spans& spans = timeline.spans(loop);
  std::pair<uint64_t, int64_t> last{0, -1};  // The model and the length.
  for (const SpanIndex span : spans.indices()) {
    if (spans.kind(span) != SpanKind::kForward || spans.Flag(span, Attribute::kContinued)) continue;
    const int64_t length = spans.Number(span, Attribute::kLength);
    if (length == 0) continue;
    const uint64_t model = spans.Find(span, Attribute::kObject).value_or(0);
    const bool repeats = std::exchange(last, {model, length}) == std::pair(model, length - 1);
    const Interval call = spans.interval(span);
    if (!repeats || !Includes(intervals, call.begin)) continue;
    proto::Reprocessing one;
    one.set_calls(1);
    one.set_ns(call.length());
    one.set_tokens(std::min<int64_t>(length, INT32_MAX));
    one.set_shortest_ns(spans.Flag(span, Attribute::kClipped) ? kForever : call.length());
    AddReprocessing(one, *totals.mutable_reprocessing());
  }
}

void AddReprocessing(const proto::Reprocessing& from, proto::Reprocessing& to) {
  to.set_shortest_ns(to.calls() > 0 ? std::min(to.shortest_ns(), from.shortest_ns())
                                    : from.shortest_ns());
  to.set_calls(to.calls() + from.calls());
  to.set_ns(to.ns() + from.ns());
  to.set_tokens(to.tokens() + from.tokens());
}

void ReadSettings(const Timeline& timeline, uint32_t process, proto::Summary& summary) {
  for (const Track& thread : timeline.threads) {
    if (thread.process != process) continue;
    const Spans& spans = thread.spans;
    for (const SpanIndex span : spans.indices()) {
      if (spans.kind(span) != SpanKind::kSetting) continue;
      const std::pair<std::string, std::string> name =
          absl::StrSplit(timeline.symbols->text(spans.name(span)), absl::MaxSplits(':', 1));
      proto::Setting setting;
      setting.set_name(name.first);
      setting.set_subject(name.second);
      setting.set_count(spans.Number(span, Attribute::kCount));
      setting.set_rows(spans.Number(span, Attribute::kRows));
      setting.set_bytes(spans.Number(span, Attribute::kBytes));
      setting.set_cpu_ns(spans.Number(span, Attribute::kCpuNs));
      SetSetting(setting, summary);
    }
  }
}

void SetSetting(const proto::Setting& setting, proto::Summary& summary) {
  const auto same = std::ranges::find_if(*summary.mutable_settings(), [&](const auto& known) {
    return known.name() == setting.name() && known.subject() == setting.subject();
  });
  if (same != summary.mutable_settings()->end()) {
    *same = setting;
  } else if (summary.settings_size() < kMaxSettings) {
    *summary.add_settings() = setting;
  }
}

}  // namespace stepscope

#include "convert/present/text/step_text.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "convert/present/report/build_report.h"
#include "convert/present/text/text_parts.h"

namespace stepscope {
namespace {

// A rough cost of recording one call, which only decides whether such calls are worth a mention.
constexpr double kAboutMsPerCall = 0.0005;
constexpr double kLongStallMs = 1000;

void WriteChanges(const Report& report, TextLayout& layout) {
  std::vector<Report::Change> shown(report.changes().begin(), report.changes().end());
  std::ranges::stable_sort(shown, std::greater(), [](const Report::Change& change) {
    return std::abs(change.after_ms() - change.before_ms());
  });
  shown.resize(std::min<size_t>(shown.size(), kMaxListed));
  std::ranges::sort(shown, {}, &Report::Change::number);
  for (const Report::Change& change : shown) {
    const double ratio = change.after_ms() / change.before_ms();
    layout.Paragraph(
        Label(&change == shown.data() ? "Change" : ""),
        {{absl::StrCat(change.number_is_approximate() ? "From about step " : "From step ",
                       FormatCount(change.number()), ", steps are ",
                       FormatShare(std::abs(ratio - 1)), ratio > 1 ? " slower" : " shorter", " (",
                       FormatDuration(change.after_ms()), " instead of ",
                       FormatDuration(change.before_ms()), "). The largest change is in ",
                       change.category(), ".")}});
  }
  if (const int more = report.changes_size() - kMaxListed; more > 0)
    layout.Paragraph(Label(""), {{absl::StrCat("--json lists ", CountOf(more, "more change"), "."),
                                  Ink::kFaint}});
}

void WriteSlowSteps(const Report& report, TextLayout& layout) {
  for (const Report::PeriodicStall& stall : report.periodic_stalls()) {
    layout.Paragraph(Label("Pattern"),
                     {{absl::StrCat("One step in every ", stall.every_steps(), " takes ",
                                    FormatDuration(stall.slow_ms()), " instead of the usual ",
                                    FormatDuration(stall.usual_ms()), ". The extra time is in ",
                                    stall.category(), ".")}});
  }
  const Report::Overview& overview = report.overview();
  const double all_ms =
      overview.mean_ms() * std::max(1.0, overview.steps() - overview.warm_up_steps());
  std::string_view label = "Slowest";
  for (int i = 0; i < std::min(kMaxListed, report.slow_steps_size()); ++i) {
    const Report::SlowStep& step = report.slow_steps(i);
    // A stall of a second is worth knowing of, however long the run.
    if (step.excess_ms() < kLongStallMs && !IsWorthALine(step.excess_ms() / all_ms, layout))
      continue;
    const bool is_in_ops = step.culprit().empty() && !step.ops().empty();
    const std::string cause = is_in_ops ? Shorten(step.ops(0).name(), 70) : step.culprit();
    layout.Paragraph(Label(std::exchange(label, "")),
                     {{absl::StrCat("Step ", FormatCount(step.number()), " took ",
                                    FormatDuration(step.duration_ms()), ", with ",
                                    FormatDuration(step.excess_ms()), " more than usual in ",
                                    step.category(), cause.empty() ? "" : ": ", cause, ".")}});
  }
}

// The overhead leaves out file calls and spans, as timing them would cost as much as recording
// them.
double UntimedCallsPerStep(const Report& report) {
  double calls = 0;
  for (const Report::Process& process : report.processes()) {
    const Report::Counts& io = process.io();
    if (process.rank() == report.overview().rank() && process.role() == "trainer")
      calls += io.opens() + io.read_calls() + io.write_calls() + io.other_calls();
  }
  const Report::Io& io = report.io();
  const bool in_steps = io.exposed_ms_per_step() + io.hidden_ms_per_step() > 0;
  // For a range of steps, the totals of calls include those of the steps around it.
  const bool of_range = std::ranges::count(report.typed_warnings(), "file_totals_by_segment",
                                           &Report::TypedWarning::kind) > 0;
  calls = in_steps && !of_range ? calls / std::max(1.0, report.overview().steps()) : 0;
  for (const Report::Span& span : report.spans()) calls += span.calls_per_step();
  return calls;
}

std::string FineShare(double share) {
  return share < 0.0005 ? "under 0.1%" : absl::StrFormat("%.1f%%", 100 * share);
}

}  // namespace

void WriteStepVariation(const Report& report, TextLayout& layout) {
  WriteChanges(report, layout);
  WriteSlowSteps(report, layout);
}

void WriteOverhead(const Report& report, TextLayout& layout) {
  const Report::Overhead& overhead = report.overhead();
  if (!report.has_overhead() || !HasSteps(report)) return;
  const double calls = UntimedCallsPerStep(report);
  const double share_of_calls = calls * kAboutMsPerCall / report.overview().mean_ms();
  if (!IsWorthALine(overhead.share_of_step() + share_of_calls, layout)) return;
  std::string text = absl::StrCat("stepscope's hooks and detail windows took ",
                                  FineShare(overhead.share_of_step()), " of the step time");
  if (!overhead.has_detail_share()) text += ", not counting the cost of recording ops";
  if (overhead.collector_cores() > 0)
    absl::StrAppend(&text, ", and its own process used ", FineShare(overhead.collector_cores()),
                    " of a CPU core");
  text += ".";
  if (share_of_calls >= kSmallestBar)
    absl::StrAppend(&text, " That leaves out the time to record ", FormatCount(calls),
                    report.spans().empty() ? " file calls" : " file calls and spans",
                    " in each step.");
  layout.Paragraph(Label("Overhead"), {{text, Ink::kFaint}});
}

}  // namespace stepscope

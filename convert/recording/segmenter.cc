#include "convert/recording/segmenter.h"

#include <algorithm>
#include <cstdlib>

#include "base/version.h"
#include "convert/steps/step_ends.h"
#include "convert/summary/summarize.h"

namespace stepscope {
namespace {

// With no step end in sight, a segment is closed anyway at this many times its limits.
constexpr int kEventsPatience = 10;
constexpr int kDurationPatience = 120;
// Each pending process holds mappings, of which the kernel allows only so many.
constexpr size_t kEventsPerProcess = 200;
// How long a segment waits for late records.
constexpr Nanos kDevicePatience = 30 * kSecond;
// An optimizer that has not stepped after this many may be doing so unseen, in compiled code.
constexpr int64_t kMostMicroBatches = 64;

struct Loop {
  StepEnds ends;
  uint32_t pid = 0;
};

Loop FindLoop(const Assembler::Processes& processes, proto::StepRule weakest, Nanos since) {
  Loop best;
  for (const PendingProcess* process : processes) {
    if (journal::Load(process->reader->header()->owner_pid) != 0) continue;
    for (const auto& [tid, thread] : process->threads) {
      StepEnds ends = FindStepEnds(thread.track().spans, weakest);
      if (ends.Outranks(best.ends)) best = {std::move(ends), process->facts.pid()};
    }
  }
  std::erase_if(best.ends.times, [&](Nanos end) { return end <= since; });
  return best;
}

// An earlier collector had other clock anchors, so it saw each step end at a slightly other time.
Nanos SameStepEnd(const Assembler::Processes& processes, proto::StepRule rule, Nanos seen_at) {
  Nanos nearest = seen_at;
  Nanos disagreement = kClockDisagreement;
  for (const PendingProcess* process : processes) {
    for (const auto& [tid, thread] : process->threads) {
      for (const Nanos end : PossibleStepEnds(thread.track().spans, rule)) {
        if (std::abs(end - seen_at) >= disagreement) continue;
        disagreement = std::abs(end - seen_at);
        nearest = end;
      }
    }
  }
  return nearest;
}

size_t PendingEvents(const Assembler::Processes& processes) {
  size_t events = kEventsPerProcess * processes.size();
  for (const PendingProcess* process : processes) {
    for (const auto& [tid, thread] : process->threads) events += thread.events();
    events += process->devices.events() + process->io.events();
  }
  return events;
}

// The records of a device or a framework's tracer come late, and a segment waits for them.
Nanos SettledFor(const Assembler::Processes& processes, Nanos settled) {
  Nanos earliest = settled;
  for (const PendingProcess* process : processes) {
    if (process->ended()) continue;
    earliest = std::min({earliest, process->device_pending_since, process->traces.open_since()});
  }
  return std::max(earliest, settled - kDevicePatience);
}

FileRules RulesOf(const proto::Manifest& manifest) {
  return {{manifest.include().begin(), manifest.include().end()},
          {manifest.exclude().begin(), manifest.exclude().end()}};
}

}  // namespace

Segmenter::Segmenter(const RunFolder& run, JournalFolder journals, Limits limits,
                     decltype(IoSettings::mount_of) mount_of)
    : run_(run),
      limits_(limits),
      assembler_(std::move(journals), {RulesOf(run.manifest()), std::move(mount_of)}) {}

void Segmenter::ResumeAfter(const proto::Segment& segment) {
  cursors_[segment.rank()] = {.begin = segment.window().end_ns(),
                              .number = segment.number() + 1,
                              .carry = segment.carry(),
                              .resumes_at_step = segment.ends_at_step(),
                              .finished = segment.last()};
  for (const proto::Bookmark& bookmark : segment.bookmarks()) assembler_.Resume(bookmark);
}

Progress Segmenter::progress() {
  Progress furthest;
  for (const auto& [rank, processes] : assembler_.Ranks()) {
    const Cursor& cursor = CursorOf(rank);
    const Loop loop = FindLoop(processes, cursor.carry.rule(), cursor.begin);
    const proto::StepRule rule = std::max(loop.ends.rule, cursor.carry.rule());
    const int64_t steps =
        (rule == cursor.carry.rule() ? cursor.carry.steps() : 0) + std::ssize(loop.ends.times);
    const bool optimizer_hidden =
        steps >= kMostMicroBatches && std::ranges::any_of(processes, &PendingProcess::has_compiled);
    const bool provisional = rule < proto::RULE_OPTIMIZER && !optimizer_hidden &&
                             std::ranges::any_of(processes, &PendingProcess::has_optimizer);
    if (steps > furthest.steps) furthest = {steps, loop.pid, provisional};
  }
  return furthest;
}

void Segmenter::CutDue(Nanos host_settled, Receiver receive) {
  for (const auto& [rank, processes] : assembler_.Ranks()) {
    const Nanos settled = SettledFor(processes, host_settled);
    const Cursor& cursor = CursorOf(rank);
    const size_t events = PendingEvents(processes);
    const Nanos duration = settled - cursor.begin;
    if (duration <= 0 || (events < limits_.events && duration < limits_.duration)) continue;

    std::vector<Nanos> ends = FindLoop(processes, cursor.carry.rule(), cursor.begin).ends.times;
    if (!ends.empty()) ends.pop_back();  // It may still move.
    std::erase_if(ends, [&](Nanos end) { return end > settled; });
    proto::Segment segment;
    segment.set_ends_at_step(!ends.empty());
    if (!ends.empty()) {
      Cut(rank, processes, segment, ends.back(), receive);
    } else if (events >= kEventsPatience * limits_.events ||
               duration >= kDurationPatience * limits_.duration) {
      Cut(rank, processes, segment, settled, receive);
    }
  }
}

void Segmenter::CutRest(Receiver receive) {
  assembler_.Drain(/*last=*/true);
  proto::Segment segment;
  segment.set_last(true);
  for (const std::string& loss : assembler_.Losses()) segment.add_warnings(loss);
  for (const auto& [rank, processes] : assembler_.Ranks()) {
    Cursor& cursor = CursorOf(rank);
    if (cursor.finished) continue;
    if (cursor.resumes_at_step)
      cursor.begin = SameStepEnd(processes, cursor.carry.rule(), cursor.begin);
    Cut(rank, processes, segment, std::max(assembler_.latest_event(), cursor.begin) + 1, receive);
  }
}

void Segmenter::Release() {
  std::map<int, Nanos> saved_until;
  for (const auto& [rank, cursor] : cursors_) {
    if (cursor.number > 0) saved_until[rank] = cursor.begin;
  }
  assembler_.Release(saved_until);
}

Segmenter::Cursor& Segmenter::CursorOf(int rank) {
  return cursors_.try_emplace(rank, Cursor{.begin = assembler_.launched()}).first->second;
}

void Segmenter::Cut(int rank, const Assembler::Processes& processes, proto::Segment segment,
                    Nanos end, Receiver receive) {
  Cursor& cursor = CursorOf(rank);
  segment.set_format_version(kRecordingVersion);
  segment.set_run(run_.name());
  segment.set_host(run_.manifest().host());
  segment.set_cores(run_.manifest().cores());
  segment.set_rank(rank);
  segment.set_number(cursor.number++);
  *segment.mutable_carry() = cursor.carry;

  FinishedSegment finished{assembler_.Cut(processes, {std::exchange(cursor.begin, end), end})};
  finished.timeline.segment.MergeFrom(segment);
  finished.schedule = FindSchedule(finished.timeline);
  finished.summary = Summarize(finished.timeline, finished.schedule);
  cursor.carry = finished.summary.segment().carry();
  receive(finished);
}

}  // namespace stepscope

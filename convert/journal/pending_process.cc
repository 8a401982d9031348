#include "convert/journal/pending_process.h"

#include <cstring>
#include <utility>

namespace stepscope {
namespace {

// A Python that lived for less than this may simply not have got as far as our hook.
constexpr Nanos kTimeToHook = 500 * kMillisecond;

void UpdateFromHeader(proto::Process& facts, const journal::FileHeader& header, Nanos now) {
  facts.set_owner_pid(journal::Load(header.owner_pid));
  facts.set_lost_records(journal::Load(header.lost_records));
  if (facts.lost_records() > 0) {
    facts.set_loss_cause(std::strerror(journal::Load(header.loss_errno)));
  }
  const Nanos age = (facts.end_ns() != 0 ? facts.end_ns() : now) - facts.begin_ns();
  facts.set_python_without_hook(header.is_python != 0 && age > kTimeToHook &&
                                journal::Load(header.interpreter.version) == 0);
}

}  // namespace

PendingThread& PendingProcess::Thread(uint32_t tid) {
  const auto [entry, added] = threads.try_emplace(tid);
  if (added) {
    entry->second.track().id = tid;
    entry->second.track().process = facts.serial();
  }
  return entry->second;
}

void PendingProcess::SetDetail(Nanos time, bool on) {
  const bool is_on = !detail.empty() && detail.back().end == kForever;
  if (on && !is_on) detail.push_back({time, kForever});
  if (!on && is_on) detail.back().end = time;
}

void PendingProcess::Conclude() {
  for (auto& [tid, thread] : threads) thread.Interrupt(facts.end_ns());
  SetDetail(facts.end_ns(), false);
}

void PendingProcess::CutInto(Timeline& timeline, const ClockMap& clock) {
  const Interval window = timeline.window();
  if (!reader || facts.begin_ns() > window.end) return;
  const journal::FileHeader& header = *reader->header();
  UpdateFromHeader(facts, header, window.end);
  *timeline.segment.add_processes() = facts;
  // A thread that never got another chunk could not write that it was losing records.
  if (const journal::Ticks since = journal::Load(header.losing_since); since != journal::Ticks{}) {
    const Interval lost{clock.ToUnix(since), ended() ? facts.end_ns() : window.end};
    if (!lost.Intersect(window).empty()) Thread(facts.pid()).Lose(lost, *timeline.symbols);
  }

  for (auto entry = threads.begin(); entry != threads.end();) {
    Track track = entry->second.Cut(window);
    const bool idle = track.spans.size() == 0 && track.samples.empty();
    if (!idle) timeline.threads.push_back(std::move(track));
    entry = idle && entry->second.events() == 0 ? threads.erase(entry) : std::next(entry);
  }

  for (const Interval whole : detail) {
    if (const Interval inside = whole.Intersect(window); !inside.empty()) {
      proto::Window& stored = *timeline.segment.add_detail();
      stored.set_begin_ns(inside.begin);
      stored.set_end_ns(inside.end);
    }
  }
  std::erase_if(detail, [&](Interval whole) { return whole.end <= window.end; });
}

}  // namespace stepscope

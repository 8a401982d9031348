#include "profiler/agent/collector/detail_schedule.h"

#include <algorithm>

#include "convert/analysis/steps/schedule.h"

namespace stepscope {
namespace {

// The pause after a window is this multiple of its cost, which keeps the slowdown to 0.2%.
constexpr Nanos kPausePerCost = 500;
constexpr Nanos kLongestPause = 1800 * kSecond;
// Each op also costs collector time and disk space, which the step time does not show.
constexpr Nanos kPausePerOp = kMillisecond;
// Early windows are closer together, while the step time settles.
constexpr Nanos kShortestPause = kSecond;
constexpr Nanos kLongestGrowingPause = 60 * kSecond;

// A window this long has samples in every part of a step that matters.
constexpr Nanos kWindow = 400 * kMillisecond;
constexpr int64_t kEnoughOps = 10'000;
constexpr int64_t kWindowSteps = 2;
// Warm-up steps are not representative, so some window must reach this step. That is the first
// window, unless steps are slow.
constexpr int64_t kStepsPastWarmUp = kMaxWarmUpSteps + kWindowSteps;
constexpr Nanos kLongWindow = 10 * kSecond;
// Ends the window of a job whose steps never end.
constexpr int64_t kMaxOps = 500'000;

// A window opens once the unexplained time reaches both this minimum and 1% of the time passed.
constexpr Nanos kLeastUnexplained = 2 * kMillisecond;
constexpr Nanos kTimePerUnexplained = 100;
constexpr Nanos kFirstRetryPause = 50 * kMillisecond;

constexpr int kMaxTriesAtSlowStep = 2;

}  // namespace

void DetailSchedule::Update(Status status) {
  pace_.Add(status.step_ends);
  slow_steps_.Add(status.step_ends);
  if (!wanted_) return OpenIfDue(status);
  if (!opened_) {
    if (status.ops == ops_before_) return;
    opened_ = status;
    if (windows_ == 0) first_opened_ = status.now;
  }
  if (!IsLongEnough(*opened_, status)) return;
  if (slow_steps_.Next() && slow_steps_.last().begin >= opened_->now)
    tries_at_slow_step_ = kMaxTriesAtSlowStep;
  closed_ = status.now;
  steps_at_close_ = status.steps;
  pace_.CloseWindow(closed_);
  wanted_ = false;
  opened_.reset();
  ++windows_;
}

// A shift in the step time opens a window before the last one is paid off. Later pauses make up for
// that.
void DetailSchedule::OpenIfDue(Status status) {
  // The count starts again when a better rule for steps takes over, and no window has seen those.
  if (status.steps < steps_at_close_ / 2) steps_at_close_ = 0;
  if (status.tracer_running) pace_.CloseWindow(closed_ = status.now);
  const Nanos pause = std::max((status.ops - ops_before_) * kPausePerOp,
                               std::min(pace_.CostOfWindow() * kPausePerCost, kLongestPause));
  const Nanos paid_off = std::max(paid_off_, closed_) + pause;
  const Nanos growing =
      std::clamp((closed_ - first_opened_) / 2, kShortestPause, kLongestGrowingPause);
  const bool is_due = status.now >= std::max(paid_off, closed_ + growing);
  const bool is_needed = LeavesTimeUnexplained(status);
  wanted_ = is_due || is_needed || (status.now >= paid_off_ && pace_.HasShifted());
  if (status.now >= paid_off_ && AimAtSlowStep(status.now)) wanted_ = true;
  if (!wanted_) return;
  retry_pause_ =
      is_needed ? std::clamp(2 * retry_pause_, kFirstRetryPause, kLongestGrowingPause) : 0;
  paid_off_ = paid_off;
  ops_before_ = status.ops;
  pace_.OpenWindow(status.now);
}

bool DetailSchedule::AimAtSlowStep(Nanos now) {
  const std::optional<Interval> next = slow_steps_.Next();
  if (!next || *next == aimed_at_ || tries_at_slow_step_ >= kMaxTriesAtSlowStep ||
      !next->Contains({now, now})) {
    return false;
  }
  ++tries_at_slow_step_;
  aimed_at_ = *next;
  return true;
}

bool DetailSchedule::LeavesTimeUnexplained(Status status) const {
  if (steps_at_close_ < kStepsPastWarmUp &&
      status.steps >= std::max<int64_t>(kMaxWarmUpSteps, steps_at_close_ + 1))
    return true;
  const Nanos waited = status.now - closed_;
  return !status.tracer_running && waited >= retry_pause_ &&
         status.unexplained >= std::max(kLeastUnexplained, waited / kTimePerUnexplained);
}

bool DetailSchedule::IsLongEnough(Status opened, Status status) const {
  const int64_t ops = status.ops - ops_before_;
  const Nanos length = status.now - opened.now;
  // The time since the last step may go to compiling, and says nothing about how slow steps are.
  const Nanos in_steps = status.step_ends.empty() ? length : status.step_ends.back() - opened.now;
  const bool outlasts_warm_up = status.steps >= kStepsPastWarmUp ||
                                (status.steps < kMaxWarmUpSteps && in_steps >= kLongWindow);
  // The count starts again when a better rule for steps takes over.
  const int64_t steps = status.steps >= opened.steps ? status.steps - opened.steps : status.steps;
  const bool awaits_slow_step =
      status.now < aimed_at_.end && slow_steps_.last().end < aimed_at_.begin;
  return ops >= kMaxOps || (outlasts_warm_up && !awaits_slow_step && steps >= kWindowSteps &&
                            (length >= kWindow || ops >= kEnoughOps));
}

}  // namespace stepscope

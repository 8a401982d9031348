#include "profiler/collector/detail_schedule.h"

#include <algorithm>

namespace stepscope {
namespace {

// An op costs the job well under a microsecond. A pause this long for each keeps that to 0.1%.
constexpr Nanos kPausePerOp = kMillisecond;
// Early windows come closer, while the step time settles.
constexpr Nanos kShortestPause = kSecond;
constexpr Nanos kLongestGrowingPause = 60 * kSecond;

// Enough for samples to fall in all that matters.
constexpr Nanos kWindow = 400 * kMillisecond;
constexpr int64_t kEnoughOps = 10'000;
// The first window must outlast the warm-up, unless steps are slow.
constexpr int64_t kFirstWindowSteps = 6;
constexpr int64_t kWindowSteps = 2;
constexpr Nanos kLongWindow = 10 * kSecond;
// For a job whose steps never end.
constexpr int64_t kMostOps = 500'000;

}  // namespace

void DetailSchedule::Update(Status status) {
  if (!wanted_) {
    if (status.tracer_running) closed_ = status.now;
    const Nanos growing =
        std::clamp((closed_ - first_opened_) / 2, kShortestPause, kLongestGrowingPause);
    wanted_ = status.now >= closed_ + std::max(growing, (status.ops - ops_before_) * kPausePerOp);
    if (wanted_) ops_before_ = status.ops;
    return;
  }
  if (!opened_) {
    if (status.ops == ops_before_) return;
    opened_ = status;
    if (windows_ == 0) first_opened_ = status.now;
  }
  if (!IsLongEnough(*opened_, status)) return;
  closed_ = status.now;
  wanted_ = false;
  opened_.reset();
  ++windows_;
}

bool DetailSchedule::IsLongEnough(Status opened, Status status) const {
  const int64_t ops = status.ops - ops_before_;
  const Nanos length = status.now - opened.now;
  const int64_t steps_wanted =
      windows_ == 0 && length < kLongWindow ? kFirstWindowSteps : kWindowSteps;
  // The count starts again when a better rule for steps takes over.
  const int64_t steps = status.steps >= opened.steps ? status.steps - opened.steps : status.steps;
  return ops >= kMostOps || (steps >= steps_wanted && (length >= kWindow || ops >= kEnoughOps));
}

}  // namespace stepscope

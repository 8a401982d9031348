#include "profiler/collector/detail_schedule.h"

#include <gtest/gtest.h>

namespace stepscope {
namespace {

struct Outcome {
  int windows = 0;
  double recorded_share = 0;
};

Outcome Simulate(Nanos step, int64_t ops_per_step, Nanos duration) {
  constexpr Nanos kPoll = 25 * kMillisecond;
  DetailSchedule schedule;
  Outcome outcome;
  Nanos recorded = 0;
  for (Nanos now = 0; now < duration; now += kPoll) {
    const bool was_wanted = schedule.wanted();
    recorded += was_wanted ? kPoll : 0;
    schedule.Update(
        {now, now / step, recorded / kMillisecond * ops_per_step * kMillisecond / step});
    outcome.windows += was_wanted && !schedule.wanted() ? 1 : 0;
  }
  outcome.recorded_share = static_cast<double>(recorded) / static_cast<double>(duration);
  return outcome;
}

TEST(DetailSchedule, WaitsThroughStartUpForTheFirstOp) {
  DetailSchedule schedule;
  schedule.Update({.now = 600 * kSecond});
  EXPECT_TRUE(schedule.wanted());
}

TEST(DetailSchedule, WindowsKeepComingButStayRare) {
  for (const Nanos step : {kMillisecond, 100 * kMillisecond, 2 * kSecond}) {
    const Outcome outcome = Simulate(step, 200, 3600 * kSecond);
    EXPECT_GT(outcome.windows, 30) << step;
    EXPECT_LT(outcome.recorded_share, step < kSecond ? 0.01 : 0.1) << step;
  }
}

TEST(DetailSchedule, AWindowClosesEvenIfNoStepEnds) {
  DetailSchedule schedule;
  schedule.Update({.now = kSecond, .ops = 1'000'000});
  EXPECT_FALSE(schedule.wanted());
}

TEST(DetailSchedule, ThePauseBeginsWhenAFrameworksTracerHasStopped) {
  DetailSchedule schedule;
  schedule.Update({.now = 0, .ops = 1});
  schedule.Update({.now = kSecond, .steps = 10, .ops = 2});
  schedule.Update({.now = 20 * kSecond, .steps = 200, .ops = 2, .tracer_running = true});
  schedule.Update({.now = 21 * kSecond, .steps = 210, .ops = 2});
  EXPECT_FALSE(schedule.wanted());
  schedule.Update({.now = 31 * kSecond, .steps = 310, .ops = 2});
  EXPECT_TRUE(schedule.wanted());
}

}  // namespace
}  // namespace stepscope

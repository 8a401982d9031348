#include "profiler/agent/collector/detail_schedule.h"

#include <gtest/gtest.h>

#include <functional>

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

// Simulates the schedule. `step` gives a step's length from the time and whether a window is open.
std::vector<Interval> WindowsOver(Nanos duration, const std::function<Nanos(Nanos, bool)>& step) {
  DetailSchedule schedule;
  std::vector<Interval> windows = {{0, 0}};
  std::vector<Nanos> ends = {1};
  for (int64_t ops = 0; ends.back() < duration;) {
    const bool wanted = schedule.wanted();
    ops += wanted ? 10 : 0;
    const Nanos now = ends.emplace_back(ends.back() + step(ends.back(), wanted));
    schedule.Update({now, std::ssize(ends), ops, false, std::span(ends).last(2)});
    if (wanted) windows.back().end = now;
    if (!wanted && schedule.wanted()) windows.push_back({now, now});
  }
  return windows;
}

TEST(DetailSchedule, WindowsThatSlowTheStepsComeLessOften) {
  constexpr Nanos kStep = 50 * kMillisecond;
  constexpr Nanos kHour = 3600 * kSecond;
  const auto cheap = WindowsOver(kHour, [](Nanos, bool) { return kStep; });
  const auto dear =
      WindowsOver(kHour, [](Nanos, bool detail) { return detail ? 4 * kStep : kStep; });
  EXPECT_GT(cheap.size(), 60U);
  EXPECT_GT(dear.size(), 10U);
  Nanos lost = 0;
  // The first window must outlast the warm-up, whatever that costs.
  for (const Interval window : dear | std::views::drop(1)) lost += window.length() * 3 / 4;
  EXPECT_LT(lost, kHour / 400);
}

TEST(DetailSchedule, TheFirstWindowOutlastsALongCompilation) {
  DetailSchedule schedule;
  schedule.Update({1, 0, 1});
  const Nanos ends[] = {kSecond, 2 * kSecond};
  schedule.Update({60 * kSecond, 2, 1000, false, ends});
  EXPECT_TRUE(schedule.wanted());
  const Nanos slow_ends[] = {60 * kSecond, 70 * kSecond};
  schedule.Update({70 * kSecond, 4, 2000, false, slow_ends});
  EXPECT_FALSE(schedule.wanted());
}

TEST(DetailSchedule, AShiftInTheStepTimeOpensAWindow) {
  for (const Nanos shift : {1000 * kSecond, 1020 * kSecond, 1040 * kSecond}) {
    const auto windows = WindowsOver(
        1200 * kSecond, [&](Nanos now, bool) { return (now < shift ? 50 : 62) * kMillisecond; });
    EXPECT_FALSE(Overlapping(windows, {shift, shift + 6 * kSecond}).empty()) << shift;
    EXPECT_LE(Overlapping(windows, {shift, shift + 59 * kSecond}).size(), 2U);
  }
}

TEST(DetailSchedule, AWindowMeetsARareSlowStep) {
  int steps = 0;
  int slow_in_detail = 0;
  WindowsOver(200 * kSecond, [&](Nanos, bool detail) {
    if (++steps % 701 != 0) return 50 * kMillisecond;
    slow_in_detail += detail ? 1 : 0;
    return 5 * kSecond;
  });
  EXPECT_EQ(slow_in_detail, 1);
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

TEST(DetailSchedule, SomeWindowAlwaysOutlastsTheWarmUp) {
  for (const Nanos step : {kMillisecond, 100 * kMillisecond, 3 * kSecond, 60 * kSecond}) {
    DetailSchedule schedule;
    int64_t ops = 0;
    int steady_steps_seen = 0;
    for (int64_t steps = 1; steps <= 14; ++steps) {
      ops += schedule.wanted() ? 100'000 : 0;
      steady_steps_seen += schedule.wanted() && steps > 10 ? 1 : 0;
      schedule.Update({steps * step, steps, ops});
    }
    EXPECT_GE(steady_steps_seen, 2) << step;
  }
}

TEST(DetailSchedule, UnexplainedTimeOpensAWindowWhateverTheBudget) {
  DetailSchedule schedule;
  schedule.Update({.now = 0, .ops = 1});
  schedule.Update({.now = kSecond, .steps = 20, .ops = 400'000});
  schedule.Update({.now = 3 * kSecond, .steps = 60, .ops = 400'000, .unexplained = kSecond / 200});
  EXPECT_FALSE(schedule.wanted());
  schedule.Update({.now = 4 * kSecond, .steps = 80, .ops = 400'000, .unexplained = kSecond / 20});
  EXPECT_TRUE(schedule.wanted());
}

TEST(DetailSchedule, TimeThatNoWindowCanExplainDoesNotKeepThemOpen) {
  constexpr Nanos kStep = 50 * kMillisecond;
  DetailSchedule schedule;
  int64_t recorded = 0;
  constexpr int64_t kSteps = 3600 * kSecond / kStep;
  for (int64_t step = 1; step < kSteps; ++step) {
    recorded += schedule.wanted() ? 1 : 0;
    schedule.Update({.now = step * kStep,
                     .steps = step,
                     .ops = recorded,
                     .unexplained = (step * kStep - schedule.closed()) / 2});
  }
  EXPECT_LT(recorded, kSteps / 50);
}

TEST(DetailSchedule, ThePauseBeginsWhenAFrameworksTracerHasStopped) {
  DetailSchedule schedule;
  schedule.Update({.now = 0, .ops = 1});
  schedule.Update({.now = kSecond, .steps = 20, .ops = 2});
  schedule.Update({.now = 20 * kSecond, .steps = 200, .ops = 2, .tracer_running = true});
  schedule.Update({.now = 21 * kSecond, .steps = 210, .ops = 2});
  EXPECT_FALSE(schedule.wanted());
  schedule.Update({.now = 31 * kSecond, .steps = 310, .ops = 2});
  EXPECT_TRUE(schedule.wanted());
}

TEST(DetailSchedule, OpensAWindowOnTheStepsOfABetterRule) {
  DetailSchedule schedule;
  schedule.Update({.now = 0, .ops = 1});
  schedule.Update({.now = kSecond, .steps = 500, .ops = 400'000});
  schedule.Update({.now = 2 * kSecond, .steps = 3, .ops = 400'000});
  EXPECT_FALSE(schedule.wanted());
  schedule.Update({.now = 3 * kSecond, .steps = 10, .ops = 400'000});
  EXPECT_TRUE(schedule.wanted());
}

}  // namespace
}  // namespace stepscope

#include "convert/analysis/statistics/trends.h"

#include <gmock/gmock.h>

#include <random>

#include "convert/analysis/summary/buckets.h"
#include "convert/present/report/memory_rows.h"
#include "convert/present/report/step_tables.h"
#include "convert/present/text/render_text.h"
#include "convert/testing/report_fixture.h"

namespace stepscope {
namespace {

class Trends : public ::testing::Test {
 protected:
  // Each step computes for 10 ms, give or take a fifth, and `amend` adds to it.
  Report Run(int steps, absl::FunctionRef<void(int, proto::Step&)> amend, int listed = INT_MAX) {
    proto::Summary summary;
    for (int number = 0; number < steps; ++number) {
      proto::Step& step = *summary.add_steps();
      step.set_number(number);
      step.mutable_category_ns()->Resize(kCategoryCount, 0);
      Add(step, proto::KERNEL_CPU, std::uniform_real_distribution(8.0, 12.0)(random_));
      amend(number, step);
    }
    summary.add_phases()->set_phase(proto::STEADY);
    summary.mutable_phases(0)->set_steps(steps);
    FoldOldSteps(summary, listed);
    Report report;
    const StepTable table = StepTable::TakeFrom(summary);
    const SteadyState steady(summary, table);
    AddChanges(steady, report);
    AddMemoryRows(MemoryAnalysis({&summary, 1}, {&steady, 1}), {&summary, 1}, report);
    return report;
  }

  static void Add(proto::Step& step, Category category, double ms) {
    const auto ns = static_cast<int64_t>(ms * kMillisecond);
    (*step.mutable_category_ns())[category] += ns;
    step.set_duration_ns(step.duration_ns() + ns);
  }

  std::mt19937 random_{11};
};

TEST_F(Trends, TheEndOfADetailWindowIsNoChange) {
  for (const bool in_window : {false, true}) {
    const Report report = Run(400, [&](int number, proto::Step& step) {
      if (number < 150) Add(step, proto::KERNEL_CPU, 6);
      step.set_has_ops(in_window && number < 150);
    });
    EXPECT_EQ(report.changes_size(), in_window ? 0 : 1);
  }
}

TEST_F(Trends, AChangeIsPlacedAndNamed) {
  const auto slower = [](int number, proto::Step& step) {
    if (number >= 4120) Add(step, proto::INPUT_READ, 1.8);
  };
  const Report report = Run(6000, slower);
  ASSERT_EQ(report.changes_size(), 1);
  EXPECT_NEAR(report.changes(0).number(), 4120, 10);
  EXPECT_FALSE(report.changes(0).number_is_approximate());
  EXPECT_EQ(report.changes(0).category(), "input.read");
  EXPECT_NEAR(report.changes(0).category_change_ms(), 1.8, 0.01);
  EXPECT_THAT(RenderText(report, {}),
              ::testing::ContainsRegex(
                  "steps are 1[789]% slower "
                  "[^)]*\\)\\.\\s+The\\s+largest\\s+change\\s+is\\s+in\\s+input.read"));
}

TEST_F(Trends, AChangeIsFoundAmongStepsThatAreOnlyInBuckets) {
  const auto slower = [](int number, proto::Step& step) {
    if (number >= 10'000) Add(step, proto::HOST_GC, 3);
  };
  const Report report = Run(22'000, slower, /*listed=*/2000);
  ASSERT_EQ(report.changes_size(), 1);
  EXPECT_EQ(report.changes(0).number(), 10'000);
  EXPECT_THAT(RenderText(report, {}), ::testing::HasSubstr("From about step 10,000"));
  EXPECT_EQ(report.changes(0).category(), "host.gc");
}

TEST_F(Trends, ASlowSpellHasTwoEnds) {
  const Report report = Run(3000, [](int number, proto::Step& step) {
    if (number >= 1400 && number < 1600) Add(step, proto::INPUT_NETWORK, 10);
  });
  ASSERT_EQ(report.changes_size(), 2);
  EXPECT_EQ(report.changes(0).number(), 1400);
  EXPECT_EQ(report.changes(1).number(), 1600);
  EXPECT_NEAR(report.changes(1).category_change_ms(), -10, 0.01);
}

TEST_F(Trends, NoiseAndStallsOfAnyPeriodAreNoChange) {
  for (int period = 2; period < 600; period += 1 + period / 5) {
    const Report report =
        Run(100 + static_cast<int>(random_() % 2000), [&](int number, proto::Step& step) {
          if (number % period == 0) Add(step, proto::CHECKPOINT, 200);
        });
    EXPECT_EQ(report.changes_size(), 0) << period;
  }
}

TEST_F(Trends, OnlyMemoryThatKeepsRisingGrows) {
  constexpr int64_t kGigabyte = 1'000'000'000;
  const Report leak = Run(
      5000,
      [](int64_t number, proto::Step& step) {
        step.set_resident_bytes(kGigabyte + number % 100 * 5'000'000);
        step.set_allocated_bytes(kGigabyte + number * 50'000);
      },
      /*listed=*/3000);
  ASSERT_EQ(leak.memory_growth_size(), 1);
  EXPECT_EQ(leak.memory_growth(0).memory(), "device");
  EXPECT_NEAR(leak.memory_growth(0).bytes_per_step(), 50'000, 1);
  const Report late = Run(300, [](int64_t number, proto::Step& step) {
    step.set_resident_bytes(kGigabyte + std::max<int64_t>(0, number - 200) * 2'000'000);
  });
  ASSERT_EQ(late.memory_growth_size(), 1);
  EXPECT_NEAR(late.memory_growth(0).bytes_per_step(), 2'000'000, 1);
  const Report cache = Run(5000, [](int64_t number, proto::Step& step) {
    step.set_resident_bytes(kGigabyte + std::min<int64_t>(number, 2000) * 1'000'000);
  });
  EXPECT_EQ(cache.memory_growth_size(), 0);
  const Report sawtooth = Run(160, [](int64_t number, proto::Step& step) {
    step.set_resident_bytes(kGigabyte + number % 80 * 1'000'000);
  });
  EXPECT_EQ(sawtooth.memory_growth_size(), 0);
}

TEST(PeriodicStall, ShowsAmongSmallerOnesAtRandomTimes) {
  using namespace std::chrono_literals;
  test::TraceBuilder trace;
  std::mt19937 random(2);
  for (int step = 1; step <= 400; ++step)
    trace.Loop().Op(step % 50 == 0 ? 20ms : random() % 8 == 0 ? 3ms : 1ms).OptimizerStep();
  const Report report = test::ReportOf(trace.Build());
  ASSERT_EQ(report.periodic_stalls_size(), 1);
  EXPECT_EQ(report.periodic_stalls(0).every_steps(), 50);
}

TEST(Overhead, IsTheHooksTimeAndWhatDetailStepsTookLonger) {
  using namespace std::chrono_literals;
  test::TraceBuilder trace;
  test::ThreadBuilder& loop = trace.Loop();
  Interval window{0, 0};
  for (int step = 0; step < 100; ++step) {
    if (step == 40) window.begin = test::kOrigin + loop.now().count();
    if (step == 50) window.end = test::kOrigin + loop.now().count();
    loop.Span(SpanKind::kHookTime, "hooks", {{Attribute::kCpuNs, 50'000}}, [] {});
    loop.Python(step >= 40 && step < 50 ? 12ms : 10ms, "train>work").OptimizerStep();
  }
  Timeline timeline = trace.Build();
  timeline.segment.clear_detail();
  AddWindow(window, *timeline.segment.mutable_detail());
  const Report report = test::ReportOf(timeline);
  const double step_ms = report.overview().mean_ms();
  EXPECT_NEAR(report.overhead().hooks_share(), 0.05 / step_ms, 1e-4);
  EXPECT_NEAR(report.overhead().detail_share(), 0.2 / step_ms, 1e-3);
  EXPECT_FALSE(test::ReportOf(trace.Build()).overhead().has_detail_share());
}

}  // namespace
}  // namespace stepscope

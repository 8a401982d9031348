#include "convert/analysis/steps/queued_steps.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <deque>

#include "convert/analysis/steps/schedule.h"
#include "convert/testing/trace_builder.h"

namespace stepscope {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::SizeIs;

// A loop over JAX's queue on a CPU.
class JaxQueue : public ::testing::Test {
 protected:
  static constexpr size_t kDepth = 32;

  JaxQueue() { trace_.segment().set_framework(proto::JAX); }

  void Call(test::Duration work, uint64_t function = 1) {
    loop_.Span(SpanKind::kForward, "f", {{Attribute::kObject, function}, {Attribute::kOpaque, 1}},
               [&] {
                 loop_.Python(30us, "");
                 if (done_.size() >= kDepth) loop_.At(done_.end()[-kDepth]);
               });
    done_.push_back(std::max(loop_.now(), done_.empty() ? 0ns : done_.back()) + work);
  }
  void Step(test::Duration work) {
    Call(work);
    loop_.Span(SpanKind::kOptimizerStep, "optimizer step", {}, [] {});
    loop_.Python(1us, "");
  }
  void Wait() {
    loop_.Span(SpanKind::kRuntime, "block_until_ready", {{Attribute::kOpaque, 1}},
               [&] { loop_.At(done_.back()); });
    loop_.Python(1us, "");
  }
  std::vector<double> SteadyMs() {
    std::vector<double> lengths;
    for (const Period& period : FindSchedule(trace_.Build()).periods) {
      if (period.phase == proto::STEADY)
        lengths.push_back(ToMs(static_cast<double>(period.length())));
    }
    return lengths;
  }

  test::TraceBuilder trace_;
  test::ThreadBuilder& loop_ = trace_.Loop();
  std::deque<test::Duration> done_;
};

TEST_F(JaxQueue, TheLastWaitBelongsToTheStepsThatFilledTheQueue) {
  for (int step = 0; step < 100; ++step) Step(step == 50 ? 90ms : 30ms);
  Wait();
  std::vector<double> ms = SteadyMs();
  ASSERT_THAT(ms, SizeIs(99));
  EXPECT_NEAR(ms[49], 90, 1);
  ms.erase(ms.begin() + 49);
  EXPECT_THAT(ms, Each(DoubleNear(30, 1)));
}

TEST_F(JaxQueue, AnEvaluationWithNoJitIsOneSlowStep) {
  for (int step = 1; step <= 200; ++step) {
    Step(10ms);
    if (step == 100) {
      loop_.Python(30ms, "evaluate");
      done_.back() += 900ms;
    }
    if (step % 100 == 0) Wait();
  }
  std::vector<double> ms = SteadyMs();
  ASSERT_THAT(ms, SizeIs(199));
  EXPECT_NEAR(ms[98], 910, 11);
  ms.erase(ms.begin() + 98);
  EXPECT_THAT(ms, Each(DoubleNear(10, 1)));
}

TEST_F(JaxQueue, HeavyStepsAtTheEndOfAnEpochAreNoStall) {
  for (int step = 0; step < 200; ++step) {
    Step(step % 100 < 70 ? 10ms : 40ms);
    if (step % 100 == 99) Wait();
  }
  EXPECT_THAT(SteadyMs(), Each(::testing::Lt(60)));
}

TEST_F(JaxQueue, StepsThatFillTheQueueAfterOurOwnStallHaveTheirTrueLength) {
  for (int step = 1; step <= 200; ++step) {
    Call(2ms);
    if (step == 101) loop_.Span(SpanKind::kOverhead, "", {}, [&] { loop_.Python(150ms, ""); });
    loop_.Span(SpanKind::kOptimizerStep, "optimizer step", {}, [] {}).Python(1us, "");
    if (step % 100 == 0) Wait();
  }
  EXPECT_THAT(SteadyMs(), Each(::testing::Gt(1.5)));
}

TEST_F(JaxQueue, ReadingTheLossOnceInTenStepsIsNoStall) {
  for (int step = 1; step <= 40; ++step) {
    Step(30ms);
    if (step % 10 == 0) Wait();
  }
  EXPECT_THAT(SteadyMs(), AllOf(SizeIs(39), Each(DoubleNear(30, 1))));
}

TEST_F(JaxQueue, ALoopThatReadsEachLossHasEachStepsOwnWork) {
  for (int step = 0; step < 40; ++step) {
    Call(step == 20 ? 90ms : 30ms);
    if (step == 30) loop_.At(done_.back());  // The work took the loop's core.
    loop_.Span(SpanKind::kOptimizerStep, "optimizer step", {}, [] {}).Python(1us, "");
    Call(100us, /*function=*/2);
    Wait();
  }
  std::vector<double> ms = SteadyMs();
  ASSERT_THAT(ms, SizeIs(39));
  EXPECT_NEAR(ms[19], 90, 1);
  ms.erase(ms.begin() + 19);
  EXPECT_THAT(ms, Each(DoubleNear(30, 1)));
}

TEST_F(JaxQueue, WithNoWaitInSightTheStepsThatFillItAreWarmUp) {
  trace_.segment().set_last(false);
  for (int step = 0; step < 50; ++step) Step(30ms);
  EXPECT_THAT(SteadyMs(), AllOf(SizeIs(50 - kDepth), Each(DoubleNear(30, 2))));
}

TEST_F(JaxQueue, AWaitForAnotherFunctionIsNotGivenToTheSteps) {
  for (int step = 0; step < 20; ++step) {
    loop_.Python(10ms, "train");
    Step(1ms);
  }
  Call(500ms, /*function=*/2);
  Wait();
  EXPECT_THAT(SteadyMs(), AllOf(SizeIs(19), Each(DoubleNear(10, 1))));
}

}  // namespace
}  // namespace stepscope

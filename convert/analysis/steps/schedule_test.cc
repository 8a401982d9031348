#include "convert/analysis/steps/schedule.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <string>

#include "convert/analysis/steps/running_loop.h"
#include "convert/testing/random_trace.h"
#include "convert/testing/trace_builder.h"

namespace stepscope {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr AttributeWord kGradOff(Attribute::kGradOff, 1);
constexpr char kCallsModel[] = "evaluate>torch/nn/modules/module.py:_call_impl";
constexpr AttributeWord kExhausted(Attribute::kRaised, 1);

class Steps : public ::testing::Test {
 protected:
  template <typename Wanted>
  std::vector<int64_t> Ms(Wanted wanted) {
    std::vector<int64_t> lengths;
    for (const Period& period : FindSchedule(trace_.Build()).periods) {
      if (wanted(period))
        lengths.push_back(std::lround(ToMs(static_cast<double>(period.length()))));
    }
    return lengths;
  }
  std::vector<int64_t> StepMs() {
    return Ms([](const Period& period) { return period.is_step(); });
  }
  std::vector<int64_t> PhaseMs(proto::Phase phase) {
    return Ms([&](const Period& period) { return period.phase == phase; });
  }
  // A block with gradients off, which the recorder found to be rare.
  void NoGrad(test::Duration length, const std::string& stack = kCallsModel) {
    loop_.Span(SpanKind::kNoGrad, stack, {}, [&] { loop_.Python(length, stack); });
  }
  void Rollout(test::Duration length) {
    loop_.Span(SpanKind::kRollout, "", {}, [] {}).Forward(length);
  }
  void StrayStep() {
    loop_.Span(SpanKind::kOptimizerStep, "", {{Attribute::kObject, 1}, kGradOff},
               [&] { loop_.Op(1ms); });
  }
  void Updates(int count, test::Duration length = 10ms) {
    for (int i = 0; i < count; ++i) loop_.Backward(length).OptimizerStep();
  }
  void Train(test::Duration length = 9ms) { loop_.Next(1ms).Backward(length).OptimizerStep(); }

  test::TraceBuilder trace_;
  test::ThreadBuilder& loop_ = trace_.Loop();
};

TEST_F(Steps, OptimizersThatAreMadeForEachParameterAsTheyStepShareTheStep) {
  for (int step = 0; step < 3; ++step) {
    loop_.Backward(10ms);
    for (uint64_t parameter = 1; parameter <= 4; ++parameter) {
      if (step == 0) loop_.Span(SpanKind::kOptimizerSetup, "", {}, [] {});
      loop_.OptimizerStep(parameter);
    }
  }
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10));
}

TEST_F(Steps, AnEvaluationCountsEachTimeEvenIfOnlyOneHasASampleInTheModel) {
  for (int step = 1; step <= 40; ++step) {
    Train();
    if (step % 10 != 5) continue;
    loop_.Span(SpanKind::kNoGrad, "no_grad in recall", {},
               [&] { loop_.Python(100ms, step == 25 ? kCallsModel : "recall"); });
  }
  EXPECT_THAT(StepMs(), ::testing::Each(10));
}

TEST_F(Steps, ANewOptimizerBeginsANewStepButTwoOldOnesShareOne) {
  const auto make_optimizer = [&] {
    loop_.Span(SpanKind::kOptimizerSetup, "", {}, [] {}).Python(1us, "");
  };
  for (uint64_t fold = 0; fold < 2; ++fold) {
    make_optimizer();
    make_optimizer();
    for (int step = 0; step < 2; ++step)
      loop_.Backward(4ms).OptimizerStep(2 * fold + 1).Backward(6ms).OptimizerStep(2 * fold + 2);
    loop_.Python(1us, "");
  }
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10, 10));
}

TEST_F(Steps, StartAtTheLoopsFirstRequestAndEndAtTheOptimizer) {
  loop_.Iter().Next(5ms).Python(95ms, "build_model").Iter();  // A look at one batch comes first.
  for (int i = 0; i < 3; ++i) Train();
  loop_.Python(40ms, "save");
  EXPECT_THAT(PhaseMs(proto::START_UP), ElementsAre(100));
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10));
  EXPECT_THAT(PhaseMs(proto::SHUTDOWN), ElementsAre(40));
}

TEST_F(Steps, AccumulatedMicroBatchesAreOneStep) {
  loop_.Iter();
  for (int i = 0; i < 2; ++i) {
    loop_.Next(1ms).Next(1ms).Next(1ms).Backward(4ms).Backward(4ms).Backward(4ms).OptimizerStep();
  }
  EXPECT_THAT(StepMs(), ElementsAre(15, 15));
  EXPECT_THAT(PhaseMs(proto::VALIDATION), IsEmpty());
}

TEST_F(Steps, SeveralOptimizersMakeOneStep) {
  for (int i = 0; i < 3; ++i) loop_.Backward(4ms).OptimizerStep(1).Backward(6ms).OptimizerStep(2);
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10));
}

TEST_F(Steps, TheUsersMarkerOutranksTheOptimizer) {
  for (int i = 0; i < 2; ++i) {
    Train();
    Train();
    loop_.Span(SpanKind::kStepMarker, "stepscope.step", {}, [] {});
  }
  EXPECT_THAT(StepMs(), ElementsAre(20, 20));
}

TEST_F(Steps, ValidationIsTakenOutOfTheStepThatItInterrupts) {
  // Gradients may be off around the loop, or only inside its body.
  for (const test::Words& words : {test::Words{kGradOff}, test::Words{}}) {
    loop_.Iter();
    Train();
    loop_.Python(2ms, "log").Iter(2);
    for (int i = 0; i < 5; ++i) loop_.Next(1ms, words, 2).Op(9ms);
    test::Words last = words;
    last.push_back(kExhausted);
    loop_.Next(1ns, last, 2);
    Train();
  }
  EXPECT_THAT(StepMs(), ElementsAre(10, 12, 10, 12));
  EXPECT_THAT(PhaseMs(proto::VALIDATION), ElementsAre(100));
}

TEST_F(Steps, ValidationThatCountsItsBatchesDoesNotSwallowWhatFollows) {
  Train();
  loop_.Iter(2);
  for (int i = 0; i < 4; ++i) loop_.Next(1ms, {kGradOff}, 2).Op(9ms);
  loop_.Python(1000ms, "upload");
  EXPECT_THAT(PhaseMs(proto::VALIDATION), ElementsAre(49));
}

TEST_F(Steps, ANewIteratorForEachBatchIsNotValidation) {
  for (int i = 0; i < 3; ++i) {
    loop_.Iter(1).Next(1ms, {}, 1).Iter(2).Next(1ms, {}, 2).Backward(8ms).OptimizerStep();
  }
  EXPECT_THAT(PhaseMs(proto::VALIDATION), IsEmpty());
}

TEST_F(Steps, ATeachersBatchInEachStepIsNotValidation) {
  for (int i = 0; i < 3; ++i) {
    loop_.Next(5ms, {kGradOff}, 2);
    Train();
  }
  EXPECT_THAT(PhaseMs(proto::VALIDATION), IsEmpty());
}

TEST_F(Steps, ValidationIsToldFromGatheringWhenLearningFollowsBoth) {
  for (const test::Duration work : {5ms, 0ms}) {
    loop_.Backward(5ms).OptimizerStep().Iter(2);
    for (int i = 0; i < 4; ++i) loop_.Next(1ms, {}, 2).Op(work);
    loop_.Next(1ns, {kExhausted}, 2).Backward(5ms).OptimizerStep();
  }
  EXPECT_THAT(PhaseMs(proto::VALIDATION), ElementsAre(24));
}

TEST_F(Steps, RareCallsOfTheModelWithoutGradientsAreValidation) {
  for (int i = 0; i < 2; ++i) {
    Updates(2);
    NoGrad(20ms);
    loop_.Python(5ms, "metric");
    NoGrad(20ms);
  }
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10, 10));
  EXPECT_THAT(PhaseMs(proto::VALIDATION), ElementsAre(90));
}

TEST_F(Steps, AShortCallOrABlockThatCallsNoModelStaysInItsStep) {
  Updates(2);
  NoGrad(4ms);
  Updates(2);
  NoGrad(50ms, "log_histograms");
  Updates(1);
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 14, 10, 60));
}

TEST_F(Steps, ARolloutAndItsUpdatesAreOneStep) {
  for (int i = 0; i < 3; ++i) {
    Rollout(50ms);
    loop_.Iter();
    for (int update = 0; update < 4; ++update) Train();
  }
  EXPECT_THAT(StepMs(), ElementsAre(90, 90, 90));
  EXPECT_TRUE(FindSchedule(trace_.Build()).analyzer_state.learns_by_acting());
}

TEST_F(Steps, DataThatIsGatheredOnceMakesNoCycle) {
  Rollout(50ms);
  Updates(3);
  EXPECT_THAT(StepMs(), ElementsAre(60, 10, 10));
  EXPECT_FALSE(FindSchedule(trace_.Build()).analyzer_state.learns_by_acting());
}

TEST_F(Steps, ALaterSegmentNeedsNoSecondRolloutAndMayBeginAmongUpdates) {
  trace_.segment().mutable_analyzer_state()->set_in_cycles(true);
  Updates(2);
  Rollout(50ms);
  Updates(4);
  EXPECT_THAT(StepMs(), ElementsAre(20, 90));
}

TEST_F(Steps, UpdatesThatGoOnAndOnEndTheCycles) {
  trace_.segment().mutable_analyzer_state()->set_in_cycles(true);
  Rollout(50ms);
  Updates(3, 60s);
  EXPECT_EQ(StepMs().size(), 3U);
  EXPECT_FALSE(FindSchedule(trace_.Build()).analyzer_state.in_cycles());
}

TEST_F(Steps, ARunningJobIsNotCutInsideWhatMayBeItsFirstCycle) {
  const auto running = [&] {
    const RunningProcess process{.facts = &proto::Process::default_instance(),
                                 .threads = {&loop_.track().spans}};
    return FindRunningSteps({&process, 1}, {}, 0);
  };
  Rollout(50ms);
  EXPECT_LT(running().undecided_since, running().ends.front());
  Updates(4);
  EXPECT_LT(running().undecided_since, running().ends.front());
  Rollout(50ms);
  Updates(2);
  EXPECT_EQ(running().ends.size(), 2U);
  EXPECT_TRUE(running().in_cycles && !running().provisional);
}

TEST_F(Steps, AStrayOptimizerStepIsStartUpForInference) {
  StrayStep();
  EXPECT_THAT(StepMs(), ElementsAre(1));
  for (int i = 0; i < 3; ++i) loop_.Forward(10ms);
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10));
}

TEST_F(Steps, AStrayOptimizerStepIsStartUpForTraining) {
  StrayStep();
  loop_.Python(100ms, "load");
  Updates(2);
  EXPECT_THAT(StepMs(), ElementsAre(10, 10));
}

TEST_F(Steps, AFirstStepThatLearnsInsideAClosureIsNoStray) {
  loop_.Span(SpanKind::kOptimizerStep, "", {{Attribute::kObject, 1}, kGradOff},
             [&] { loop_.Backward(30ms); });
  Updates(2);
  EXPECT_THAT(StepMs(), ElementsAre(30, 10, 10));
}

TEST_F(Steps, AnOptimizerThatNeedsNoBackwardPassKeepsItsFirstStep) {
  StrayStep();
  loop_.Op(10ms).OptimizerStep();
  EXPECT_THAT(StepMs(), ElementsAre(1, 10));
}

TEST_F(Steps, OneTrainingStepIsStartUpIfTheRunEndsInALoopOfCalls) {
  Updates(1);
  for (int i = 0; i < 12; ++i) loop_.Forward(10ms);
  trace_.segment().set_last(false);
  EXPECT_EQ(StepMs().size(), 1U);
  trace_.segment().set_last(true);
  EXPECT_EQ(StepMs(), std::vector<int64_t>(12, 10));
}

TEST_F(Steps, InferenceHasAStepForEachBatchEvenIfItBreaksOff) {
  loop_.Iter();
  for (int i = 0; i < 3; ++i) loop_.Next(2ms, {kGradOff}).Forward(8ms);
  loop_.Python(30ms, "write_results");
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10));
}

TEST_F(Steps, WithNoLoaderAStepIsOneRoundOfModuleCalls) {
  for (int i = 0; i < 3; ++i) loop_.Forward(3ms, 1).Forward(7ms, 2);
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10));
}

TEST_F(Steps, ASegmentsLastBatchLastsUntilTheCutWhateverFollowsTheModel) {
  trace_.segment().set_ends_at_step(true);
  loop_.Iter();
  for (int i = 0; i < 3; ++i) {
    loop_.Next(1ms).Forward(4ms);
    loop_.Span(SpanKind::kFileWrite, "/logs", {}, [&] { loop_.Python(5ms, "log"); });
  }
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10));
}

TEST_F(Steps, WithGuessedSpansAStepEndsWhenTheLoopGoesBackOrAtTheCut) {
  const auto seen = [&](SpanKind kind, test::Duration length) {
    loop_.Span(kind, "", {{Attribute::kGuessed, 1}}, [&] { loop_.Python(length, "train"); });
  };
  for (int i = 0; i < 6; ++i) {
    const bool misses_request = i % 2 == 1;
    if (!misses_request) seen(SpanKind::kLoaderNext, 2ms);
    seen(SpanKind::kForward, misses_request ? 6ms : 4ms);
    seen(i < 3 ? SpanKind::kBackward : SpanKind::kOptimizerStep, 4ms);
  }
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10, 10, 10));
  trace_.segment().set_ends_at_step(true);
  EXPECT_THAT(StepMs(), ElementsAre(10, 10, 10, 10, 10, 10));
  EXPECT_THAT(FindSchedule(trace_.Build()).warnings, IsEmpty());
}

TEST_F(Steps, GuessedStepsThatSingleSamplesTellApartAreWarnedOf) {
  const test::Words guessed = {{Attribute::kGuessed, 1}};
  for (int i = 0; i < 10; ++i) {
    loop_.Span(SpanKind::kLoaderNext, "", guessed, [&] { loop_.Python(50ms, "train"); });
    loop_.Span(SpanKind::kForward, "", guessed, [&] { loop_.Python(1ms, "train"); });
  }
  EXPECT_EQ(FindSchedule(trace_.Build()).warnings.size(), 1);
}

TEST_F(Steps, WarmUpLastsWhileStepsAreUnlikeTheRest) {
  for (const test::Duration length : {900ms, 50ms}) Train(length - 1ms);
  for (int i = 0; i < 10; ++i) Train();
  EXPECT_THAT(PhaseMs(proto::WARM_UP), ElementsAre(900, 50));
}

TEST_F(Steps, ASlowSaveAfterTheFirstIsNotWarmUp) {
  for (int step = 0; step < 36; ++step) {
    const test::Duration save = step < 10 ? 400ms : 100ms;
    if (step % 5 == 3)
      loop_.Span(SpanKind::kCheckpoint, "save", {}, [&] { loop_.Sleep(save, ""); });
    Train();
  }
  EXPECT_EQ(PhaseMs(proto::WARM_UP).size(), 4U);
}

TEST(ScheduleLaw, PeriodsCoverEachInstantOnce) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    const Timeline timeline = test::RandomTrace(seed);
    std::vector<Interval> parts;
    for (const Period& period : FindSchedule(timeline).periods) {
      parts.insert(parts.end(), period.parts.begin(), period.parts.end());
    }
    std::ranges::sort(parts, {}, &Interval::begin);
    Nanos covered = timeline.extent().begin;
    for (const Interval part : parts)
      ASSERT_EQ(std::exchange(covered, part.end), part.begin) << seed;
    ASSERT_EQ(covered, timeline.extent().end) << seed;
  }
}

}  // namespace
}  // namespace stepscope

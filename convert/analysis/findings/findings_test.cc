// Who is blamed, and what a fix is said to gain.
#include "convert/analysis/findings/findings.h"

#include <gmock/gmock.h>

#include "convert/model/frameworks.h"
#include "convert/testing/random_trace.h"
#include "convert/testing/report_fixture.h"

namespace stepscope::test {
namespace {

using namespace std::chrono_literals;
using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

using Findings = ReportFixture;

TEST_F(Findings, InputAndHostTimeEachHaveTheirPlace) {
  Repeat(10, [&] { loop_.Next(20ms).Backward(5ms).Sleep(10ms, "train"); });
  const Report report = ReportOf(trace_.Build());
  ASSERT_EQ(report.findings_size(), 2);
  EXPECT_EQ(report.findings(0).culprit(), "__getitem__ (train.py:7)");
  EXPECT_NEAR(report.findings(0).gain_ms(), 20, 0.01);
  EXPECT_THAT(report.findings(0).advice(),
              HasSubstr("num_workers=2 would bring a step to about 15.0 ms"));
  EXPECT_EQ(report.findings(1).category(), "host.blocked");
  EXPECT_EQ(report.findings(1).culprit(), "train (train.py:7)");
  EXPECT_NEAR(report.findings(1).gain_ms(), 10, 0.01);
}

TEST_F(Findings, OpsOutsideTheModelAreBlamedOnTheirFunction) {
  const auto ops = [&](Duration length, const std::string& stack) {
    loop_.Span(SpanKind::kOp, "aten::mm", {},
               [&] { loop_.Spend(length, stack, ThreadState::kNative); });
  };
  const auto train = [&](const std::string& forward) {
    Repeat(10, [&] {
      ops(30ms, "train>augment");
      ops(10ms, forward);
      ops(10ms, "train>loss>torch/nn/functional.py:cross_entropy");
      ops(10ms, "train");
    });
    return ReportOf(trace_.Build());
  };
  EXPECT_THAT(train("train>predict").findings(), ::testing::IsEmpty());
  const Report report = train("train>predict>torch/nn/modules/module.py:_call_impl");
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_THAT(report.findings(0).culprit(), StartsWith("augment"));
  EXPECT_NEAR(report.findings(0).gain_ms(), 30, 0.1);
  EXPECT_THAT(report.overview().verdict(), StartsWith("Host-bound: 50%"));
}

TEST_F(Findings, AMedianDoesNotHideEveryFourthStepBeingSlow) {
  trace_.TrainWithWorkers(81, 4, 200ms, "__getitem__>augment", [&] { loop_.Op(10ms); });
  const Report report = ReportOf(trace_.Build());
  EXPECT_NEAR(report.overview().mean_ms(), 50, 0.01);
  EXPECT_NEAR(report.overview().median_ms(), 10, 0.01);
  EXPECT_THAT(report.overview().verdict(), StartsWith("Input-bound: 80%"));
  EXPECT_EQ(report.periodic_stalls(0).every_steps(), 4);
  EXPECT_THAT(report.findings(0).culprit(), StartsWith("augment"));
  EXPECT_NEAR(report.findings(0).gain_ms(), 40, 1);
  EXPECT_THAT(report.findings(0).advice(),
              HasSubstr("num_workers=19 would bring a step to about 10.5 ms"));
}

TEST_F(Findings, AnOccasionalCostHasItsOwnLengthAndIsNotCalledPeriodicAfterOneTime) {
  int step = 0;
  Repeat(60, [&] {
    loop_.Op(10ms);
    if (++step % 25 == 0) loop_.Sleep(100ms, "train>upload");
    if (step == 40) loop_.Python(80ms, "train>plot");
  });
  const Report report = ReportOf(trace_.Build());
  EXPECT_THAT(report.findings(0).advice(), HasSubstr("once every 25 steps and takes 100 ms each"));
  EXPECT_THAT(report.findings(1).advice(), HasSubstr("only once in 59 steps, and took 80.0 ms"));
}

TEST_F(Findings, ASmallCostOfTheSameKindDoesNotMakeALargeOnePeriodic) {
  int step = 0;
  Repeat(200, [&] {
    loop_.Op(10ms);
    if (++step == 10) loop_.Python(2ms, "train>plot");
    if (step == 13) loop_.Python(300ms, "train>plot");
  });
  const Report report = ReportOf(trace_.Build());
  EXPECT_THAT(report.findings(0).advice(), HasSubstr("only once in 199 steps"));
  EXPECT_THAT(report.overview().verdict(), ::testing::Not(HasSubstr("Look first at plot")));
}

TEST_F(Findings, ALibrarysLoopIsNotBlamedForTheBatchesThatItAsksFor) {
  Repeat(10, [&] {
    loop_.Span(SpanKind::kLoaderNext, "next(DataLoader)", {{Attribute::kObject, 1}}, [&] {
      loop_.Span(SpanKind::kFetch, "Fetch batch", {}, [&] {
        loop_.Python(30ms,
                     "<module>>site-packages/net/a.py:Net.fit>"
                     "torch/utils/data/dataloader.py:__next__>site-packages/net/a.py:pad");
      });
    });
    loop_.Op(10ms);
  });
  EXPECT_THAT(ReportOf(trace_.Build()).findings(0).culprit(), StartsWith("net.a.pad"));
}

TEST_F(Findings, AMetricInAnOptimizersClosureIsNotTheModel) {
  const std::string step =
      "fit>torch/optim/adam.py:Adam.step>closure>training_step>torch/nn/modules/"
      "module.py:_call_impl>";
  const auto ops = [&](Duration length, const std::string& stack) {
    loop_.Span(SpanKind::kOp, "aten::mm", {},
               [&] { loop_.Spend(length, stack, ThreadState::kNative); });
  };
  Repeat(10, [&] {
    ops(30ms, step + "Net.forward");
    ops(70ms, step + "site-packages/torchmetrics/metric.py:Metric.forward");
  });
  const Report report = ReportOf(trace_.Build());
  EXPECT_THAT(report.overview().verdict(),
              HasSubstr("70% of the step time is spent in ops outside"));
  EXPECT_NEAR(report.findings(0).gain_ms(), 70, 1);
}

TEST_F(Findings, WorkerAdviceForAnIterableDatasetAsksForSharding) {
  Repeat(10, [&] {
    loop_.Span(SpanKind::kLoaderNext, "next(DataLoader)", {{Attribute::kObject, 1}}, [&] {
      loop_.Span(SpanKind::kFetch, "Fetch batch", {}, [&] {
        loop_.Python(20ms, "train>torch/utils/data/dataloader.py:__next__>Stream.__iter__");
      });
    });
    loop_.Backward(5ms);
  });
  EXPECT_THAT(ReportOf(trace_.Build()).findings(0).advice(), HasSubstr("get_worker_info()"));
}

TEST_F(Findings, WorkerAdviceStopsAtTheCores) {
  trace_.segment().set_cores(4);
  trace_.TrainWithWorkers(81, 1, 190ms, "__getitem__", [&] { loop_.Op(10ms); });
  EXPECT_THAT(
      ReportOf(trace_.Build()).findings(0).advice(),
      ::testing::AllOf(HasSubstr("num_workers=4 "), HasSubstr("the best possible on 4 cores")));
}

TEST_F(Findings, WorkerAdviceCountsTheCoresThatTheOpsUse) {
  trace_.segment().set_cores(2);
  Repeat(20, [&] { loop_.Next(20ms).Backward(20ms); });
  proto::Summary summary = SummaryOf(trace_.Build());
  proto::Setting& threads = *summary.add_settings();
  threads.set_name(kOpThreadsSetting);
  threads.set_count(2);
  EXPECT_THAT(BuildReport(Analysis({.ranks = {summary}})).findings(0).advice(),
              ::testing::AllOf(HasSubstr("about 30.0 ms"), HasSubstr("torch.set_num_threads(1)"),
                               HasSubstr("up to 40.0 ms")));
}

TEST_F(Findings, WorkerAdviceSaysIfOthersKeptTheCoresBusy) {
  trace_.segment().set_cores(4);
  trace_.TrainWithWorkers(81, 1, 190ms, "__getitem__", [&] { loop_.Python(50ms, "train"); });
  Timeline timeline = trace_.Build();
  EXPECT_THAT(ReportOf(timeline).findings(0).advice(),
              ::testing::Not(HasSubstr("needs free cores")));
  for (Sample& sample : timeline.threads[0].samples) sample.queued_ns = (sample.time - kOrigin) / 2;
  EXPECT_THAT(ReportOf(timeline).findings(0).advice(), HasSubstr("needs free cores"));
}

TEST_F(Findings, ABottleneckBehindAnotherGainsNothing) {
  trace_.TrainWithWorkers(40, 1, 65ms, "__getitem__",
                          [&] { loop_.Python(45ms, "train>log").Op(10ms); });
  const Report report = ReportOf(trace_.Build());
  EXPECT_THAT(report.findings(0).culprit(), StartsWith("__getitem__"));
  EXPECT_NEAR(report.findings(0).gain_ms(), 10, 0.1);
  EXPECT_THAT(report.findings(1).culprit(), StartsWith("log"));
  EXPECT_NEAR(report.findings(1).held_ms(), 45, 0.1);
  EXPECT_NEAR(report.findings(1).gain_ms(), 0, 0.1);
}

TEST_F(Findings, AFunctionThatDelaysBatchesAndHoldsTheGilIsOneFinding) {
  const ThreadBuilder& holder = trace_.NewThread().Python(4s, "filter>spin");
  trace_.TrainWithWorkers(40, 1, 60ms, "__getitem__>filter>spin", [&] {
    loop_.WaitFor(holder, SpanKind::kGilWait, 10ms, "train").Op(10ms);
  });
  const Report report = ReportOf(trace_.Build());
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_THAT(report.findings(0).culprit(), StartsWith("spin"));
  EXPECT_NEAR(report.findings(0).gain_ms(), 50, 0.5);
}

TEST_F(Findings, AHiddenLoaderCapsTheGain) {
  trace_.TrainWithWorkers(40, 1, 30ms, "__getitem__",
                          [&] { loop_.Python(45ms, "train>log").Op(10ms); });
  EXPECT_NEAR(ReportOf(trace_.Build()).findings(0).gain_ms(), 25, 0.1);
}

TEST_F(Findings, AHelperWithTwoCallersMakesTwo) {
  Repeat(5, [&] { loop_.Python(30ms, "train>log>spin").Python(20ms, "train>plot>spin").Op(20ms); });
  const Report report = ReportOf(trace_.Build());
  ASSERT_EQ(report.findings_size(), 2);
  EXPECT_EQ(report.findings(0).culprit(), "spin (train.py:7) from log (train.py:7)");
  EXPECT_EQ(report.findings(1).culprit(), "spin (train.py:7) from plot (train.py:7)");
}

TEST_F(Findings, ManySmallCalleesLeaveTheBlameWithTheirCaller) {
  Repeat(5, [&] {
    for (const std::string callee : {"a", "b", "c", "d", "e"})
      loop_.Python(5ms, "train>log>" + callee);
    loop_.Op(20ms);
  });
  const Report report = ReportOf(trace_.Build());
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_EQ(report.findings(0).culprit(), "log (train.py:7)");
}

TEST_F(Findings, TheUsersFunctionIsBlamedRatherThanTheLibraryThatItCalls) {
  Repeat(5, [&] {
    loop_.Python(30ms, "train>log>numpy/lib/stats.py:median>numpy/core/a.py:sort").Op(20ms);
  });
  const Report::Finding finding = ReportOf(trace_.Build()).findings(0);
  EXPECT_EQ(finding.culprit(), "log (train.py:7)");
  EXPECT_EQ(*finding.chain().rbegin(), "numpy.lib.stats.median");
}

TEST_F(Findings, ALibrarysBatchesAreBlamedOnANameThatItsUsersKnow) {
  trace_.TrainWithWorkers(20, 1, 50ms,
                          "torchvision/_color.py:Jitter.forward>torchvision/_base.py:_call_kernel",
                          [&] { loop_.Op(10ms); });
  const Report::Finding finding = ReportOf(trace_.Build()).findings(0);
  EXPECT_EQ(finding.culprit(), "torchvision.Jitter.forward");
  EXPECT_THAT(finding.advice(), HasSubstr("smaller inputs"));
}

TEST_F(Findings, BlameGoesIntoALibrarysLoopAndBackOutToTheUsersCode) {
  const std::string stack = "main>hf/t.py:train>hf/t.py:_a>hf/t.py:_b>hf/t.py:_c>hf/t.py:_d>";
  Repeat(5, [&] {
    loop_.Python(30ms, stack + "hf/t.py:_maybe_log>hf/log.py:histograms");
    loop_.Python(20ms, stack + "hf/t.py:_score>reward").Python(5ms, stack + "hf/t.py:_tidy");
    loop_.Span(SpanKind::kOp, "aten::mm", {},
               [&] { loop_.Spend(20ms, stack + "hf/t.py:step", ThreadState::kNative); });
  });
  const Report report = ReportOf(trace_.Build());
  ASSERT_EQ(report.findings_size(), 3);
  EXPECT_EQ(report.findings(0).culprit(), "hf.log.histograms from main (train.py:7)");
  EXPECT_EQ(report.findings(0).file(), "/job/train.py");
  EXPECT_THAT(report.findings(0).advice(), StartsWith("This is library code"));
  EXPECT_EQ(report.findings(1).culprit(), "reward (train.py:7)");
  EXPECT_EQ(report.findings(2).culprit(), "hf.t.train in main (train.py:7)");
}

TEST_F(Findings, ALibraryThatRunsTheLoopIsNotToldToBeVectorised) {
  Repeat(5, [&] {
    loop_.Python(10ms, "train>lightning/trainer.py:fit").Python(5ms, "train>pickle.py:dump");
    loop_.Span(SpanKind::kOp, "aten::mm", {},
               [&] { loop_.Spend(20ms, "train>lightning/trainer.py:fit", ThreadState::kNative); });
  });
  const Report report = ReportOf(trace_.Build());
  EXPECT_THAT(report.findings(0).advice(), StartsWith("This is the library's own work"));
  EXPECT_THAT(report.findings(1).advice(), StartsWith("Give this call less work"));
}

TEST_F(Findings, AQueueIsFollowedToItsProducerAndALockToItsHolder) {
  ThreadBuilder& feeder = trace_.NewThread();
  ThreadBuilder& writer = trace_.NewThread();
  Repeat(20, [&] {
    feeder.Python(20ms, "feed>download").Python(30ms, "feed>tokenize");
    loop_.WaitFor(feeder, SpanKind::kLockWait, feeder.now() - loop_.now(), "train>queue.py:get");
    writer.At(loop_.now()).Python(5ms, "flush");
    loop_.WaitFor(writer, SpanKind::kLockWait, 5ms, "train").Op(10ms);
  });
  const Report report = ReportOf(trace_.Build());
  EXPECT_NEAR(Ms(report, "input"), 35, 0.01);
  EXPECT_NEAR(Ms(report, "host.blocked"), 5, 0.01);
  EXPECT_THAT(report.findings(0).culprit(), StartsWith("tokenize"));
  EXPECT_NEAR(report.findings(0).gain_ms(), 30, 0.5);
  EXPECT_THAT(report.findings(2).culprit(), StartsWith("flush"));
  EXPECT_NEAR(report.findings(2).gain_ms(), 0, 0.5);
}

TEST_F(Findings, WarmUpIsNoFindingAndAPeriodicCostIsAveraged) {
  int step = 0;
  Repeat(41, [&] {
    const SpanKind kind = step == 0 ? SpanKind::kCompile : SpanKind::kCheckpoint;
    loop_.Next(1ns);
    if (step++ % 10 == 0) loop_.Span(kind, "save", {}, [&] { loop_.Python(100ms, "train"); });
    loop_.Op(10ms);
  });
  const Report report = ReportOf(trace_.Build());
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_EQ(report.findings(0).category(), "checkpoint");
  EXPECT_NEAR(report.findings(0).gain_ms(), 10, 0.01);
  EXPECT_EQ(report.slow_steps(0).culprit(), "save in train (train.py:7)");
}

TEST_F(Findings, AFunctionThatComputesAndSleepsHasTimeInBothCategories) {
  Repeat(10, [&] { loop_.Python(30ms, "train>log").Sleep(10ms, "train>log").Op(20ms); });
  const Report::Finding finding = ReportOf(trace_.Build()).findings(0);
  EXPECT_EQ(finding.category(), "host.python");
  EXPECT_NEAR(finding.held_ms(), 40, 0.01);
  EXPECT_THAT(finding.category_ms(),
              UnorderedElementsAre(Pair("host.python", DoubleNear(30, 0.01)),
                                   Pair("host.blocked", DoubleNear(10, 0.01))));
}

TEST(FindingsLaw, AFindingHoldsNoMoreThanItsCategories) {
  int spanning = 0;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const Report report = ReportOf(RandomTrace(seed));
    for (const Report::Finding& finding : report.findings()) {
      double sum_ms = 0;
      for (const auto& [category, ms] : finding.category_ms()) {
        ASSERT_LE(ms, report.overview().category_ms().at(category) + 1e-9) << seed;
        sum_ms += ms;
      }
      ASSERT_NEAR(sum_ms, finding.held_ms(), 1e-9) << seed;
      spanning += finding.category_ms_size() > 1 ? 1 : 0;
    }
  }
  EXPECT_GT(spanning, 0);
}

TEST(FindingsLaw, FindingsKeepTheirContract) {
  int findings = 0;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const Report report = ReportOf(RandomTrace(seed));
    double most_ms = report.overview().mean_ms();
    for (const Report::Finding& finding : report.findings()) {
      ASSERT_LE(finding.gain_ms(), std::exchange(most_ms, finding.gain_ms())) << seed;
      ASSERT_GE(finding.gain_ms(), 0) << seed;
      ASSERT_TRUE(finding.share_of_step() > 0 && finding.share_of_step() <= 1) << seed;
      ASSERT_TRUE(finding.chain_size() <= 8 && finding.advice().size() <= 500) << seed;
      ASSERT_FALSE(finding.culprit().empty() || finding.advice().empty()) << seed;
      ++findings;
    }
  }
  EXPECT_GT(findings, 200);
}

TEST_F(Findings, StepsBorrowNoSamplesFromValidation) {
  const auto fetch = [&](const std::string& stack) {
    loop_.Span(SpanKind::kLoaderNext, "next(DataLoader)", {{Attribute::kObject, 1}}, [&] {
      loop_.Span(SpanKind::kFetch, "Fetch batch", {}, [&] { loop_.Python(4ms, stack); });
    });
  };
  for (int step = 0; step < 10; ++step) {
    fetch(step % 2 == 0 ? "train>load" : "");
    loop_.Backward(4ms).OptimizerStep();
    loop_.Span(SpanKind::kValidation, "evaluate", {}, [&] { fetch("test>load"); });
  }
  const Report report = ReportOf(trace_.Build());
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_NEAR(report.findings(0).held_ms(), 4, 0.01);
  for (const Report::StepPart& part : report.step_parts()) EXPECT_NE(part.name(), "test");
}

}  // namespace
}  // namespace stepscope::test

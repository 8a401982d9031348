#include <gmock/gmock.h>

#include <algorithm>
#include <string>

#include "convert/testing/report_fixture.h"

namespace stepscope::test {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

class NeedlessWork : public ReportFixture {
 protected:
  void Set(const std::string& name, const Words& attributes = {{Attribute::kCount, 1}}) {
    loop_.Span(SpanKind::kSetting, name, attributes, [] {});
  }
  void OpAt(Duration length, const std::string& stack) {
    loop_.Span(SpanKind::kOp, "aten::mm", {},
               [&] { loop_.Spend(length, stack, ThreadState::kNative); });
  }
  void Train(Duration update, absl::FunctionRef<void()> rest_of_step) {
    for (int step = 0; step < 10; ++step) {
      rest_of_step();
      loop_.Span(SpanKind::kOptimizerStep, "AdamW.step", {{Attribute::kObject, 1}},
                 [&] { loop_.Op(update, "aten::add_"); });
    }
  }
  Report Reported() { return ReportOf(trace_.Build()); }
};

TEST_F(NeedlessWork, AnomalyModeTakesTheBlameFromTheCodeThatItSlows) {
  Repeat(10, [&] {
    loop_.Python(30ms, "train>encode>torch/fx/traceback.py:format_stack>traceback.py:extract");
    loop_.Python(20ms,
                 "train>a/a.py:a>a/a.py:b>a/a.py:c>a/a.py:d>a/a.py:e>a/a.py:f>"
                 "torch/fx/traceback.py:format_stack");
    loop_.Span(SpanKind::kOp, "autograd::engine::evaluate_function: MmBackward0", {},
               [&] { loop_.Op(40ms).Op(10ms, "aten::isnan"); });
  });
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_THAT(report.findings(0).advice(), HasSubstr("set_detect_anomaly"));
  EXPECT_NEAR(report.findings(0).gain_ms(), 60, 0.5);
  EXPECT_THAT(report.overview().verdict(), StartsWith("Needless work: 60%"));
  EXPECT_FALSE(report.overview().healthy());
}

TEST_F(NeedlessWork, ASwitchIsAFindingOnlyWhileItIsOnAndCostsTime) {
  const auto fill = [&] {
    loop_.Span(SpanKind::kOp, "aten::empty", {}, [&] { loop_.Op(10ms, "aten::fill_"); }).Op(40ms);
  };
  Set("deterministic:");
  Set("launch blocking:");
  Set("tracer:coverage");
  Repeat(10, fill);
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_THAT(report.findings(0).advice(), HasSubstr("use_deterministic_algorithms"));
  EXPECT_NEAR(report.findings(0).held_ms(), 10, 0.1);

  Set("deterministic:", {});
  Repeat(1, fill);
  EXPECT_THAT(Reported().findings(), IsEmpty());
}

TEST_F(NeedlessWork, BlockingLaunchesCostTheHostsTimeThatKernelsWouldHide) {
  Set("launch blocking:");
  uint64_t launch = 0;
  Repeat(10, [&] {
    const Words same = {{Attribute::kCorrelation, ++launch}};
    loop_.Op(4ms).Span(SpanKind::kLaunch, "cudaLaunchKernel", same, [&] {
      trace_.OnDevice(0, SpanKind::kDeviceKernel, loop_.now(), loop_.now() + 6ms, same);
      loop_.Spend(6ms, "train", ThreadState::kNative);
    });
  });
  const Report report = Reported();
  const auto found =
      std::ranges::find(report.findings(), "CUDA_LAUNCH_BLOCKING=1", &Report::Finding::culprit);
  ASSERT_NE(found, report.findings().end());
  EXPECT_NEAR(found->held_ms(), 4, 0.1);
}

TEST_F(NeedlessWork, ATableCostsItsGradientAndItsPartOfTheOptimizer) {
  Set("other optimizer:SGD", {{Attribute::kCount, 1}, {Attribute::kBytes, 1000}});
  Set("dense table:Embedding",
      {{Attribute::kCount, 10}, {Attribute::kRows, 50'000}, {Attribute::kBytes, 900}});
  Train(20ms, [&] {
    loop_.Op(10ms).Span(SpanKind::kOp, "autograd::engine::evaluate_function: EmbeddingBackward0",
                        {}, [&] { loop_.Op(30ms, "aten::fill_"); });
  });
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_NEAR(report.findings(0).held_ms(), 48, 0.1);
  EXPECT_THAT(report.findings(0).advice(),
              AllOf(HasSubstr("10 of 50,000 rows"), HasSubstr("sparse=True")));
}

TEST_F(NeedlessWork, OnlyAnOptimizerThatCanBeFusedIsToldSo) {
  Train(20ms, [&] { loop_.Op(80ms); });
  EXPECT_THAT(Reported().findings(), IsEmpty());

  Set("fusable optimizer:AdamW", {{Attribute::kCount, 1}, {Attribute::kBytes, 1000}});
  Train(20ms, [&] { loop_.Op(80ms); });
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_THAT(report.findings(0).advice(), HasSubstr("AdamW fused=True"));
  EXPECT_NEAR(report.findings(0).gain_ms(), 10, 0.1);
  EXPECT_THAT(report.overview().verdict(),
              AllOf(StartsWith("Compute-bound"), HasSubstr("Look first at an unfused optimizer")));
}

TEST_F(NeedlessWork, RecomputationIsTheForwardPassInsideTheBackwardPass) {
  Repeat(10, [&] {
    loop_.Op(20ms).Span(SpanKind::kBackward, "backward", {}, [&] {
      OpAt(20ms, "train>torch/_tensor.py:backward>torch/utils/checkpoint.py:recompute_fn");
      OpAt(40ms, "train>torch/_tensor.py:backward");
    });
  });
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_EQ(report.findings(0).culprit(), "recomputing activations");
  EXPECT_NEAR(report.findings(0).gain_ms(), 20, 1);
}

TEST_F(NeedlessWork, AnotherFunctionThatRunsTheModelAgainIsNoCheckpointing) {
  const std::string solver =
      "train>torch/_tensor.py:backward>site-packages/ode/a.py:Adjoint.backward";
  Repeat(10, [&] {
    loop_.Op(20ms).Span(SpanKind::kBackward, "backward", {}, [&] {
      OpAt(40ms, solver + ">torch/nn/modules/module.py:_call_impl>Net.forward");
    });
  });
  EXPECT_EQ(Reported().findings(0).culprit(), "running the model again in Adjoint.backward");
}

TEST_F(NeedlessWork, CheckpointingIsKnownInsideAnyAutogradFunction) {
  const std::string kernel = "train>torch/_tensor.py:backward>site-packages/fa/a.py:Fused.backward";
  Repeat(10, [&] {
    loop_.Op(20ms).Span(SpanKind::kBackward, "backward", {},
                        [&] { OpAt(40ms, kernel + ">torch/utils/checkpoint.py:recompute_fn"); });
  });
  EXPECT_EQ(Reported().findings(0).culprit(), "recomputing activations");
}

TEST_F(NeedlessWork, ManySlicesOfOneTensorAreAFindingAndAFewAreNot) {
  for (const int slices : {4, 20}) {
    TraceBuilder trace;
    ThreadBuilder& loop = trace.Loop();
    for (int step = 0; step < 10; ++step) {
      for (int slice = 0; slice < slices; ++slice) {
        loop.Span(SpanKind::kOp, "autograd::engine::evaluate_function: SelectBackward0", {},
                  [&] { loop.Op(40ms / slices, "aten::fill_"); });
      }
      loop.Op(60ms).Span(SpanKind::kOptimizerStep, "SGD.step", {}, [&] { loop.Op(1us); });
    }
    const Report report = ReportOf(trace.Build());
    ASSERT_EQ(report.findings_size(), slices == 20 ? 1 : 0);
    if (slices == 20) EXPECT_NEAR(report.findings(0).gain_ms(), 36, 0.5);
  }
}

TEST_F(NeedlessWork, TheKernelsTimeCountsOnlyAsFarAsPageFaultsExplainIt) {
  Set("op threads:", {{Attribute::kCount, 2}});
  Set("page faults:", {{Attribute::kCount, 200'000}, {Attribute::kCpuNs, 900'000'000}});
  Repeat(10, [&] { loop_.Op(100ms); });
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_THAT(report.findings(0).advice(), HasSubstr("20,000 page faults"));
  EXPECT_NEAR(report.findings(0).gain_ms(), 30, 0.5);
}

TEST_F(NeedlessWork, DecodingThatPassesAllTokensAgainLacksACache) {
  for (uint64_t length = 20; length < 120; ++length) {
    loop_.Span(SpanKind::kForward, "Net",
               {{Attribute::kObject, 1}, {Attribute::kSequences, 1}, {Attribute::kLength, length}},
               [&] { OpAt(length * 1ms, "main>generate>Net.forward"); });
  }
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_EQ(report.findings(0).culprit(), "decoding with no cache in generate (train.py:7)");
}

TEST_F(NeedlessWork, GrowingOpsAreToldFromLargerOnesThatStayTheSame) {
  int step = 0;
  Repeat(60, [&] {
    OpAt(50ms, "train>predict");
    OpAt(++step * 1ms, "train>attend");
  });
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_EQ(report.findings(0).culprit(), "work that grows with each step in attend (train.py:7)");
  EXPECT_NEAR(report.findings(0).gain_ms(), 24, 1);
}

TEST_F(NeedlessWork, SlowCodeThatGrowsIsOneFinding) {
  int step = 0;
  Repeat(60, [&] { loop_.Op(20ms).Python(++step * 1ms, "train>log"); });
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_EQ(report.findings(0).culprit(), "log (train.py:7)");
  EXPECT_THAT(report.findings(0).advice(), StartsWith("Steps get slower"));
}

TEST_F(NeedlessWork, OneChangeOfLevelIsNoGrowth) {
  int step = 0;
  Repeat(60, [&] { loop_.Op(++step < 30 ? 20ms : 60ms); });
  EXPECT_THAT(Reported().findings(), IsEmpty());
}

TEST_F(NeedlessWork, AFrozenHeapIsNotToldToFreeze) {
  const auto collect = [&] {
    loop_.Op(20ms).Span(SpanKind::kGc, "gc", {}, [&] { loop_.Python(10ms, "train"); });
  };
  Repeat(5, collect);
  EXPECT_THAT(Reported().findings(0).advice(), HasSubstr("gc.freeze"));
  Set("frozen heap:");
  Repeat(5, collect);
  EXPECT_THAT(Reported().findings(0).advice(), Not(HasSubstr("gc.freeze")));
}

TEST_F(NeedlessWork, KeepingWorkersAlsoSavesTheirSlowFirstBatches) {
  uint64_t batch = 0;
  for (int epoch = 0; epoch < 10; ++epoch) {
    ThreadBuilder& worker = trace_.NewWorker();
    loop_.Iter();
    worker.At(loop_.now());
    for (int i = 0; i < 4; ++i, ++batch) {
      worker.Span(SpanKind::kFetch, "Fetch batch", {{Attribute::kProduces, batch}},
                  [&] { worker.Python(i == 0 ? 200ms : 2ms, "__getitem__"); });
      const Words request = {{Attribute::kObject, 1},
                             {Attribute::kWorkers, 1},
                             {Attribute::kDepth, 4},
                             {Attribute::kConsumes, batch}};
      loop_.Span(SpanKind::kLoaderNext, "next(DataLoader)", request, [&] {
        loop_.Sleep(std::max<Duration>(worker.now() - loop_.now(), 1ns), "train");
      });
      loop_.Op(10ms).OptimizerStep();
    }
  }
  const Report::Finding finding = Reported().findings(0);
  EXPECT_THAT(finding.advice(),
              AllOf(HasSubstr("persistent_workers"), HasSubstr("first batch takes 200 ms")));
  EXPECT_NEAR(finding.predicted_step_ms(), 10.5, 0.2);
}

TEST_F(NeedlessWork, AnomalyModeCountsInsideOpsWhoseCallerIsRecorded) {
  loop_.Python(1ms, "train>encode");
  const Words caller = {{Attribute::kStack, loop_.track().samples.back().stack}};
  Repeat(10, [&] {
    loop_.Span(SpanKind::kOp, "aten::mm", caller, [&] {
      loop_.Python(3ms, "train>encode>torch/fx/traceback.py:format_stack");
      loop_.Spend(1ms, "train>encode", ThreadState::kNative);
    });
    loop_.Span(SpanKind::kOp, "aten::mm", caller, [&] { loop_.Python(4ms, ""); });
  });
  const Report report = Reported();
  ASSERT_EQ(report.findings_size(), 1);
  EXPECT_NEAR(report.findings(0).held_ms(), 6, 0.1);
}

}  // namespace
}  // namespace stepscope::test

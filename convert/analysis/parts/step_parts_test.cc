#include "convert/analysis/parts/step_parts.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/testing/report_fixture.h"

namespace stepscope::test {
namespace {

using namespace std::chrono_literals;

constexpr char kModule[] = ">torch/nn/modules/module.py:Module._call_impl";
constexpr char kBackward[] = ">torch/_tensor.py:Tensor.backward";

class Parts : public ReportFixture {
 protected:
  void Run(Duration length, const std::string& stack) { loop_.Python(length, stack); }
  void In(SpanKind kind, Duration length, const std::string& stack, const std::string& name = "") {
    loop_.Span(kind, name, {}, [&] { Run(length, stack); });
  }

  // "generate 30 (decode 20), backward 10", in milliseconds.
  static std::string Describe(const google::protobuf::RepeatedPtrField<Report::StepPart>& parts) {
    std::vector<std::string> items;
    for (const Report::StepPart& part : parts) {
      if (part.ms_per_step() < 0.5) continue;
      const std::string inner = Describe(part.parts());
      items.push_back(absl::StrCat(part.name(), " ", std::lround(part.ms_per_step()),
                                   inner.empty() ? "" : " (" + inner + ")"));
    }
    return absl::StrJoin(items, ", ");
  }
  std::string Found() { return Describe(ReportOf(trace_.Build()).step_parts()); }
};

TEST_F(Parts, APlainLoopHasTheStandardOnesEvenIfAFunctionHoldsSome) {
  Repeat(12, [&] {
    loop_.Next(30ms);
    Run(20ms, absl::StrCat("train>train_step", kModule));
    In(SpanKind::kBackward, 40ms, absl::StrCat("train>train_step", kBackward));
  });
  EXPECT_EQ(Found(), "backward 40, data 30 (__getitem__ 30), forward 20");
}

TEST_F(Parts, ALibraryIsDividedWhereItsTimeForks) {
  const std::string step = "train>trl/trainer.py:Trainer.train>trl/trainer.py:Trainer._step>";
  const std::string generate = step + "trl/trainer.py:Trainer._prepare>trl/model.py:Model.generate";
  Repeat(12, [&] {
    In(SpanKind::kPrefill, 10ms, generate + kModule);
    In(SpanKind::kDecode, 40ms, generate + kModule);
    Run(18ms, step + "trl/trainer.py:Trainer.compute_loss" + kModule);
    In(SpanKind::kBackward, 30ms, step + "accelerate/api.py:Accelerator.backward" + kBackward);
  });
  EXPECT_EQ(Found(),
            "generate 50 (decode 40 (forward 40), prefill 10 (forward 10)), backward 30, "
            "compute_loss 18 (forward 18)");
}

TEST_F(Parts, AModuleWithItsOwnCallHasAForwardPass) {
  Repeat(12, [&] {
    Run(40ms, "train>site-packages/gp/module.py:Module.__call__>Likelihood.forward");
    In(SpanKind::kBackward, 60ms, absl::StrCat("train", kBackward));
  });
  EXPECT_EQ(Found(), "backward 60, forward 40 (Likelihood 40)");
}

TEST_F(Parts, AFunctionThatOnlyTakesGradientsIsAPart) {
  Repeat(12, [&] {
    Run(40ms, absl::StrCat("main>attack", kModule));
    In(SpanKind::kBackward, 40ms, absl::StrCat("main>attack", kBackward));
    In(SpanKind::kBackward, 20ms, absl::StrCat("main", kBackward));
  });
  EXPECT_EQ(Found(), "attack 80 (forward 40, backward 40), backward 20");
}

TEST_F(Parts, WorkBesideTheTrainingIsOnePartHoweverLarge) {
  Repeat(12, [&] {
    Run(60ms, "main>rollout>simulate");
    Run(35ms, absl::StrCat("main>rollout", kModule));
    In(SpanKind::kBackward, 5ms, absl::StrCat("main", kBackward));
  });
  EXPECT_EQ(Found(), "rollout 95 (simulate 60, forward 35), backward 5");
}

TEST_F(Parts, WaitsThatComeFasterThanSamplesStayWithTheFunctionThatWaits) {
  Repeat(12, [&] {
    for (int i = 0; i < 20; ++i) {
      loop_.Span(SpanKind::kLockWait, "Lock wait", {}, [&] { loop_.Sleep(3ms, "main>simulate"); });
      Run(2ms, absl::StrCat("main", kModule));
    }
    In(SpanKind::kBackward, 20ms, absl::StrCat("main", kBackward));
  });
  Timeline timeline = trace_.Build();
  int seen = 0;
  std::erase_if(timeline.threads[0].samples, [&](const Sample&) { return seen++ % 11 != 0; });
  const Report report = ReportOf(timeline);
  EXPECT_EQ(Describe(report.step_parts()), "simulate 60, forward 40, backward 20");
  EXPECT_NEAR(report.step_parts(0).category_ms().at("host.blocked"), 60, 0.5);
  EXPECT_FALSE(report.step_parts(1).category_ms().contains("host.blocked"));
}

// Rounds of 100 short waits, as for the pipes of many environments, take turns with the model.
class RoundsOfWaits : public Parts {
 protected:
  RoundsOfWaits() {
    Run(1ms, "main>simulate");
    Repeat(12, [&] {
      for (int round = 0; round < 10; ++round) {
        rounds_.push_back(kOrigin + loop_.now().count());
        for (int i = 0; i < 100; ++i)
          loop_.Span(SpanKind::kLockWait, "Lock wait", {}, [&] { loop_.Sleep(20us, ""); })
              .Python(10us, "");
        const auto model = [&] {
          loop_.Spend(3ms, absl::StrCat("main", kModule), ThreadState::kNative);
        };
        if (loop_.now() < kDetail) {
          loop_.Span(SpanKind::kOp, "aten::mm", {}, model);
        } else {
          model();
        }
      }
    });
  }

  Report ReportWithSampleInEachRound(const std::vector<Duration>& offsets) {
    Timeline timeline = trace_.Build(kDetail);
    std::vector<Sample>& samples = timeline.threads[0].samples;
    const StackId simulate = samples[0].stack;
    for (const Nanos round : rounds_) {
      for (const Duration offset : offsets) samples.push_back({round + offset.count(), simulate});
    }
    std::ranges::sort(samples, {}, &Sample::time);
    return ReportOf(timeline);
  }

  static constexpr Duration kDetail = 121ms;
  std::vector<Nanos> rounds_;
};

TEST_F(RoundsOfWaits, GapsWithNoSampleAreNotTakenForOps) {
  EXPECT_NEAR(Ms(ReportWithSampleInEachRound({10us}), "kernel"), 30, 0.5);
}

TEST_F(RoundsOfWaits, GapsAndOpsStayInTheirOwnParts) {
  const Report report = ReportWithSampleInEachRound({10us, 25us});
  EXPECT_THAT(Describe(report.step_parts()), ::testing::HasSubstr("simulate 30"));
  for (const Report::StepPart& part : report.step_parts())
    EXPECT_NE(part.name() == "simulate", part.category_ms().contains("kernel.cpu")) << part.name();
}

TEST_F(Parts, AModuleInsideBackwardIsRecomputation) {
  Repeat(12, [&] {
    Run(10ms, absl::StrCat("main", kModule));
    loop_.Span(SpanKind::kBackward, "backward", {}, [&] {
      Run(10ms, absl::StrCat("main", kBackward, kModule));
      Run(20ms, absl::StrCat("main", kBackward));
    });
  });
  EXPECT_EQ(Found(), "backward 30 (recompute 10), forward 10");
}

TEST_F(Parts, AnOptimizersClosureIsNoPartOfIt) {
  const std::string step = "main>torch/optim/optimizer.py:wrapper";
  for (int i = 0; i < 12; ++i) {
    loop_.Span(SpanKind::kOptimizerStep, "LBFGS.step", {{Attribute::kObject, 1}}, [&] {
      Run(10ms, step + ">closure" + kModule);
      In(SpanKind::kBackward, 20ms, step + ">closure" + kBackward);
      Run(5ms, step);
    });
  }
  EXPECT_EQ(Found(), "backward 20, forward 10, optimizer 5");
}

TEST_F(Parts, TheUsersSpansNameTimeThatNoSampleFellIn) {
  Repeat(12, [&] {
    In(SpanKind::kUserSpan, 7ms, "", "tokenize");
    In(SpanKind::kUserSpan, 3ms, "", "forward");
    In(SpanKind::kBackward, 20ms, absl::StrCat("main", kBackward));
    Run(5ms, "main");
  });
  EXPECT_EQ(Found(), "backward 20, tokenize 7, lines of main 5, forward 3");
}

TEST_F(Parts, DeviceTimeBelongsToThePartThatLaunchedIt) {
  uint64_t launches = 0;
  const auto launch = [&](SpanKind part, Duration begin, Duration end) {
    const Words link = {{Attribute::kCorrelation, ++launches}};
    loop_.Span(part, "pass", {}, [&] {
      loop_.Span(SpanKind::kLaunch, "cudaLaunchKernel", link, [&] { loop_.At(loop_.now() + 5us); });
    });
    trace_.OnDevice(0, SpanKind::kDeviceKernel, begin, end, link);
  };
  Repeat(12, [&] {
    const Duration start = loop_.now() + 10us;
    launch(SpanKind::kForward, start, start + 10ms);
    launch(SpanKind::kBackward, start + 10ms, start + 30ms);
    loop_.Span(SpanKind::kDeviceWait, "cudaDeviceSynchronize", {},
               [&] { loop_.Sleep(30ms, "main>log"); });
  });
  EXPECT_EQ(Found(), "backward 20, forward 10");
}

TEST_F(Parts, AWaitForAJittedCallsWorkBelongsToThatCall) {
  trace_.segment().set_framework(proto::JAX);
  Repeat(12, [&] {
    loop_.Span(SpanKind::kForward, "update", {{Attribute::kOpaque, 1}, {Attribute::kTraced, 1}},
               [&] { Run(1ms, "train"); });
    loop_.Op(20ms);
    Run(9ms, "train>log");
  });
  EXPECT_EQ(Found(), "update 21, log 9");
}

TEST_F(Parts, ATraceWithNoStacksHasItsPassesFromAutogradsOps) {
  trace_.segment().set_imported_from("torch.profiler");
  trace_.segment().set_traced_stacks(true);
  const auto op = [&](const std::string& name, Attribute key, Duration length) {
    loop_.Span(SpanKind::kOp, name, {{key, 1}}, [&] { Run(length, ""); });
  };
  Repeat(12, [&] {
    op("aten::linear", Attribute::kSequence, 4ms);
    Run(2ms, "");
    op("aten::relu", Attribute::kSequence, 4ms);
    op("ReluBackward0", Attribute::kBackwardOf, 20ms);
  });
  EXPECT_EQ(Found(), "backward 20, forward 10");
}

TEST_F(Parts, ATransformThatIsAModuleIsNoForwardPass) {
  Repeat(5, [&] {
    Run(30ms, absl::StrCat("train>prepare", kModule,
                           ">torchvision/transforms/transforms.py:Resize.forward"));
    Run(10ms, absl::StrCat("train", kModule, ">Net.forward"));
    In(SpanKind::kBackward, 5ms, absl::StrCat("train", kBackward));
  });
  const Report report = ReportOf(trace_.Build());
  EXPECT_EQ(report.step_parts(0).name(), "prepare");
  for (const Report::StepPart& inner : report.step_parts(0).parts())
    EXPECT_NE(inner.kind(), "forward");
  EXPECT_EQ(report.step_parts(1).kind(), "forward");
}

}  // namespace
}  // namespace stepscope::test

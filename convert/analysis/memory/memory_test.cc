#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cmath>
#include <span>

#include "absl/strings/str_split.h"
#include "convert/model/memory_placement.h"
#include "convert/testing/report_fixture.h"

namespace stepscope {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t kMegabyte = 1'000'000;

// A loop on a device of 1 GB. A stack is written as in TraceBuilder.
class DeviceMemory : public test::ReportFixture {
 protected:
  uint64_t Allocate(double megabytes, const std::string& stack,
                    MemoryKind kind = proto::MemoryHolder::OTHER) {
    loop_.Op(10us);
    const SiteId site = device_.sites.Intern({StackOf(stack), kNoText, loop_.tid(), kind});
    device_.events.push_back(
        {Now(), ++last_address_, std::llround(megabytes * kMegabyte), kUnknownBytes, site});
    loop_.Op(10us);
    return last_address_;
  }
  void Free(uint64_t address) {
    loop_.Op(10us);
    device_.events.push_back({Now(), address, -1});
    loop_.Op(10us);
  }

  // Holds 100 MB of activations until the backward pass has made 10 MB of gradients.
  void Step() {
    uint64_t activations = 0;
    loop_.Span(SpanKind::kForward, "Net", {},
               [&] { activations = Allocate(100, "train>Net.forward"); });
    uint64_t gradients = 0;
    loop_.Span(SpanKind::kBackward, "backward", {}, [&] {
      gradients = Allocate(10, "train");
      Free(activations);
    });
    loop_.Op(1ms);
    Free(gradients);
  }

  void Fail(int64_t megabytes, int64_t reserved_megabytes) {
    loop_.Op(1ms);
    device_.failures.push_back({.time = Now(),
                                .bytes = megabytes * kMegabyte,
                                .reserved = reserved_megabytes * kMegabyte,
                                .stack = StackOf("train>attend")});
    loop_.Op(1ms);
  }

  Timeline Build(int exit_status = 0) {
    Timeline timeline = trace_.Build();
    proto::Process& trainer = *timeline.segment.mutable_processes(0);
    trainer.set_wait_status(W_EXITCODE(exit_status, 0));
    trainer.set_end_ns(Now());
    Allocator& device = timeline.allocators.emplace_back(device_);
    device.process = trainer.serial();
    PlaceAllocations(timeline, {&device, 1});
    return timeline;
  }
  Report Run(int exit_status = 0) { return test::ReportOf(Build(exit_status)); }

 private:
  Nanos Now() const { return test::kOrigin + loop_.now().count(); }
  StackId StackOf(const std::string& text) {
    StackId stack = kNoStack;
    for (const std::string_view function : absl::StrSplit(text, '>'))
      stack = symbols_->Push(stack, {symbols_->Intern(function), symbols_->Intern("job.py"), 1});
    return stack;
  }

  std::shared_ptr<Symbols> symbols_ = trace_.Build().symbols;
  Allocator device_{.name = "cuda:0", .device = 0, .limit_bytes = 1000 * kMegabyte};
  uint64_t last_address_ = 0;
};

TEST_F(DeviceMemory, ThePeakHasItsKindsAndSaysWhatWouldFit) {
  Allocate(10, "build", proto::MemoryHolder::PARAMETERS);
  Allocate(80, "build", proto::MemoryHolder::OPTIMIZER);
  Repeat(20, [&] { Step(); });
  const Report report = Run();
  EXPECT_THAT(report.memory_findings(), IsEmpty());
  const Report::Memory& memory = report.memory(0);
  EXPECT_EQ(memory.peak_bytes(), 200e6);
  EXPECT_EQ(memory.kind_bytes().at("activations"), 100e6);
  EXPECT_EQ(memory.kind_bytes().at("gradients"), 10e6);
  EXPECT_EQ(memory.holders(0).module(), "Net");
  EXPECT_EQ(memory.holders(0).part(), "forward");
  EXPECT_DOUBLE_EQ(memory.batch_factor(), 9);
  EXPECT_EQ(memory.recomputation_frees_bytes(), 100e6);
  EXPECT_EQ(memory.smaller_optimizer_frees_bytes(), 60e6);
}

TEST_F(DeviceMemory, ALeakHasItsLineItsRateAndItsEnd) {
  Repeat(300, [&] {
    Allocate(1, "train>remember");
    Step();
  });
  const Report report = Run();
  ASSERT_EQ(report.memory_findings_size(), 1);
  const Report::MemoryFinding& leak = report.memory_findings(0);
  EXPECT_EQ(leak.culprit(), "remember (job.py:1)");
  EXPECT_NEAR(leak.bytes_per_step(), 1e6, 1);
  EXPECT_NEAR(leak.step(), 890, 2);
}

TEST_F(DeviceMemory, ALeakInRareStepsHasItsMeanRate) {
  int step = 0;
  Repeat(240, [&] {
    if (step > 0 && step % 40 == 0) Allocate(40, "train>validate");
    ++step;
    Step();
  });
  const Report report = Run();
  ASSERT_EQ(report.memory_findings_size(), 1);
  EXPECT_NEAR(report.memory_findings(0).bytes_per_step(), 1e6, 0.1e6);
}

// Each block lies apart from all others, so a step touches 3 MB and holds at most 2 MB of them.
class CpuMemory : public DeviceMemory {
 protected:
  Timeline BuildOnCpu(int64_t limit_megabytes, uint64_t place_in_page,
                      double update_megabytes = 0) {
    Repeat(20, [&] {
      loop_.Span(SpanKind::kForward, "Net", {}, [&] {
        Free(Allocate(1, "train>Net.forward"));
        Free(Allocate(2, "train>Net.forward"));
      });
      if (update_megabytes > 0) Free(Allocate(update_megabytes, "train>update"));
      loop_.Op(1ms);
    });
    Timeline timeline = Build();
    Allocator& tensors = timeline.allocators[0];
    tensors.name = "cpu";
    tensors.device.reset();
    tensors.limit_bytes = limit_megabytes * kMegabyte;
    for (MemoryEvent& event : tensors.events) event.address = (event.address << 30) + place_in_page;
    return timeline;
  }

  static constexpr uint64_t kInHeap = 128;
  static constexpr uint64_t kMapped = 64;
};

TEST_F(CpuMemory, GapsBetweenTensorsGrowWithTheBatch) {
  const Report::Memory memory = test::ReportOf(BuildOnCpu(20, kInHeap)).memory(0);
  EXPECT_EQ(memory.reserved_bytes(), 3e6);
  EXPECT_NEAR(memory.batch_factor(), 1 + 18.0 / 3, 1e-3);
}

TEST_F(CpuMemory, MappedTensorsLeaveNoGaps) {
  const Report::Memory memory = test::ReportOf(BuildOnCpu(20, kMapped)).memory(0);
  EXPECT_FALSE(memory.has_reserved_bytes());
  EXPECT_NEAR(memory.batch_factor(), 1 + 18.0 / 2, 1e-3);
}

TEST_F(CpuMemory, TheFirstStepsGapsDoNotCount) {
  Timeline timeline = BuildOnCpu(20, kMapped);
  for (MemoryEvent& event : std::span(timeline.allocators[0].events).first(4))
    event.address += kInHeap - kMapped;
  EXPECT_NEAR(test::ReportOf(timeline).memory(0).batch_factor(), 1 + 18.0 / 2, 1e-3);
}

TEST_F(CpuMemory, GapsEndOnceTheTensorsAreLargeEnoughToBeMapped) {
  // Today's gap of 1 MB is then free too.
  EXPECT_NEAR(test::ReportOf(BuildOnCpu(199, kInHeap)).memory(0).batch_factor(), 100, 1e-3);
}

TEST_F(CpuMemory, TheHeapKeepsItsPeakBesideThatOfTheMappedTensors) {
  // The larger tensor is mapped, and the smaller stays in the heap with its third of the gap.
  EXPECT_NEAR(test::ReportOf(BuildOnCpu(63, kInHeap)).memory(0).batch_factor(),
              64 / (2 + 1 + 1 / 3.0), 1e-3);
}

TEST_F(CpuMemory, APeakInTheUpdateDoesNotHideTheGapsOfTheBatch) {
  const Report::Memory memory = test::ReportOf(BuildOnCpu(29, kInHeap, 8)).memory(0);
  EXPECT_EQ(memory.peak_bytes(), 8e6);
  EXPECT_NEAR(memory.batch_factor(), 30.0 / 3, 1e-3);
}

TEST_F(CpuMemory, ThePagesOfFilesTakeNoRoom) {
  Timeline timeline = BuildOnCpu(0, kMapped);
  proto::Process& trainer = *timeline.segment.mutable_processes(0);
  trainer.set_peak_resident_bytes(900 * kMegabyte);
  proto::HostMemory& read = *timeline.segment.mutable_host_memory();
  read.set_process(trainer.serial());
  read.set_resident_bytes(500 * kMegabyte);
  read.set_below_peak_bytes(100 * kMegabyte);
  proto::MemoryLimit& limit = *read.add_limits();
  limit.set_kind(proto::MemoryLimit::CGROUP);
  limit.set_limit_bytes(1000 * kMegabyte);
  limit.set_used_bytes(300 * kMegabyte);
  EXPECT_EQ(test::ReportOf(timeline).memory(0).room_bytes(), 600e6);
}

TEST_F(DeviceMemory, ALoopWithNoStepsLeaksByTheSecond) {
  for (int turn = 0; turn < 300; ++turn) {
    Allocate(1, "serve>remember");
    loop_.Op(100ms);
  }
  const Report report = Run();
  ASSERT_EQ(report.memory_findings_size(), 1);
  const Report::MemoryFinding& leak = report.memory_findings(0);
  EXPECT_EQ(leak.culprit(), "remember (job.py:1)");
  EXPECT_NEAR(leak.bytes_per_second(), 10e6, 0.2e6);
  EXPECT_NEAR(leak.seconds_left(), 70, 2);
  EXPECT_FALSE(leak.has_step());
  EXPECT_THAT(leak.description(), HasSubstr("MB per second, allocated in remember"));
}

TEST_F(DeviceMemory, DataThatIsLoadedAndThenUsedIsNoLeak) {
  for (int turn = 0; turn < 300; ++turn) {
    if (turn < 200) Allocate(1, "serve>load");
    loop_.Op(100ms);
  }
  EXPECT_THAT(Run().memory_findings(), IsEmpty());
}

TEST_F(DeviceMemory, ABriefSetUpIsNoLeak) {
  for (int turn = 0; turn < 180; ++turn) {
    Allocate(1, "serve>load");
    loop_.Op(10ms);
  }
  EXPECT_THAT(Run().memory_findings(), IsEmpty());
}

TEST_F(DeviceMemory, ACacheThatFillsIsNoLeak) {
  int step = 0;
  Repeat(200, [&] {
    if (++step < 150) Allocate(1, "train>cache_in_order");
    Step();
  });
  EXPECT_THAT(Run().memory_findings(), IsEmpty());
}

TEST_F(DeviceMemory, ACacheThatFillsEverMoreSlowlyIsNoLeak) {
  int step = 0;
  Repeat(200, [&] {
    Allocate(4 * std::exp(-++step / 120.0), "train>cache_at_random");
    Step();
  });
  EXPECT_THAT(Run().memory_findings(), IsEmpty());
}

TEST_F(DeviceMemory, ASpikeInOneStepIsFoundAndOnlyInRangesThatHaveIt) {
  int step = 0;
  Repeat(400, [&] {
    if (step++ == 333) Free(Allocate(500, "train>distances"));
    Step();
  });
  const Timeline timeline = Build();
  const Report report = test::ReportOf(timeline);
  ASSERT_EQ(report.memory_findings_size(), 1);
  EXPECT_EQ(report.memory_findings(0).kind(), "peak");
  EXPECT_EQ(report.memory_findings(0).step(), 333);
  EXPECT_EQ(report.memory_findings(0).bytes(), 500e6);
  const proto::Summary before = Summarize(timeline, FindSchedule(timeline), {0, 333});
  EXPECT_EQ(BuildReport(Analysis({.ranks = {before}})).memory(0).peak_bytes(), 110e6);
}

TEST_F(DeviceMemory, TheCutsOfSegmentsChangeNothing) {
  int step = 0;
  Repeat(450, [&] {
    Allocate(0.5, "train>remember");
    if (step++ == 400) Free(Allocate(500, "train>distances"));
    Step();
  });
  const Timeline timeline = Build();
  const auto report_with_cuts = [&](const std::vector<int64_t>& cuts) {
    SummaryMerger merger;
    for (size_t i = 1; i < cuts.size(); ++i)
      EXPECT_TRUE(
          merger.Add(Summarize(timeline, FindSchedule(timeline), {cuts[i - 1], cuts[i]})).ok());
    const Report all = BuildReport(Analysis({.ranks = {merger.merged()}}));
    Report memory;
    *memory.mutable_memory() = all.memory();
    *memory.mutable_memory_findings() = all.memory_findings();
    EXPECT_EQ(memory.memory_findings_size(), 2);
    return memory.DebugString();
  };
  EXPECT_EQ(report_with_cuts({0, 450}), report_with_cuts({0, 7, 130, 131, 401, 450}));
}

TEST_F(DeviceMemory, TheRankThatRanOutFirstLeads) {
  Repeat(5, [&] { Step(); });
  Allocate(900, "train>hoard");
  Fail(200, 950);
  const Timeline late = Build(/*exit_status=*/1);
  Timeline early = late;
  early.segment.set_rank(1);
  early.allocators[0].failures[0].time -= 500 * kMicrosecond;
  const Report report =
      BuildReport(Analysis({.ranks = {test::SummaryOf(late), test::SummaryOf(early)}}));
  const Report::MemoryFinding& first = report.memory_findings(0);
  EXPECT_EQ(first.kind(), "out_of_memory");
  EXPECT_EQ(first.rank(), 1);
  EXPECT_EQ(first.other_ranks(), 1);
  EXPECT_EQ(first.holders(0).name(), "hoard (job.py:1)");
  EXPECT_THAT(first.description(), HasSubstr("Fragmentation is not to blame"));
  EXPECT_FALSE(report.overview().healthy());
}

TEST_F(DeviceMemory, AFailureWithStepsAfterItIsNoDeath) {
  Repeat(5, [&] { Step(); });
  Fail(200, 900);
  Repeat(5, [&] { Step(); });
  const Report report = Run(/*exit_status=*/1);
  ASSERT_EQ(report.memory_findings_size(), 1);
  EXPECT_EQ(report.memory_findings(0).kind(), "fragmentation");
}

}  // namespace
}  // namespace stepscope

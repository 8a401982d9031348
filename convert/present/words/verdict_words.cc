#include "convert/present/words/verdict_words.h"

#include <algorithm>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "convert/present/words/code_names.h"
#include "convert/present/words/finding_words.h"
#include "convert/present/words/units.h"

namespace stepscope {
namespace {

constexpr size_t kMaxPartsNamed = 3;
constexpr double kSmallestPartNamed = 0.05;
constexpr double kNotableValidation = 0.25;

// Fills in "<label>: 40% of the step time is spent <how>."
struct Diagnosis {
  const char* label;
  std::string how;
};

Diagnosis DiagnosisOf(Category limit, const SteadyState& steady) {
  const std::string_view device = DeviceKind(steady);
  switch (limit) {
    case proto::INPUT_TRANSFORM:
      return {"Input-bound", "waiting for batches to be made"};
    case proto::PREFETCH_STARTUP:
      return {"Input-bound", "starting the loader for each epoch"};
    case proto::PREFETCH_HANDOFF:
      return {"Input-bound", "passing batches from the loader to the loop"};
    case proto::KERNEL_CPU:
      return {"Host-bound", "in ops outside the model"};
    case proto::HOST_GC:
      return {"Host-bound", "in garbage collection"};
    case proto::HOST_GIL:
      return {"Host-bound", "waiting for the GIL"};
    case proto::HOST_PREEMPTED:
      return {"Short of cores", "waiting for a free CPU core"};
    case proto::HOST_PROFILER:
      return {"Unclear", "starting and stopping the framework's profiler"};
    case proto::HOST_UNOBSERVED:
      return {"Unclear", "in code that was not recorded"};
    case proto::HOST_NATIVE:
      return {"Host-bound", "in the program's own code"};
    case proto::HOST_PYTHON:
      return {"Host-bound", absl::StrCat("in the ", LoopNoun(steady.summary()),
                                         "'s own code, outside the model's ops")};
    case proto::HOST_BLOCKED:
      return {"Host-bound", "sleeping, or waiting for another thread or process"};
    case proto::HOST_IO:
      return {"Host-bound", "waiting for files or the network"};
    case proto::LAUNCH_SYNC:
      return {"Sync-bound", absl::StrCat("after syncs, while the ", device, " waits for new work")};
    case proto::LAUNCH_STALLED:
      return {"Stalled", absl::StrCat("waiting for queued kernels to start on the ", device)};
    case proto::LAUNCH_ALLOCATE:
      return {"Allocator-bound", "allocating and freeing device memory"};
    case proto::LAUNCH_DISPATCH:
      return {"Launch-bound", "calling ops rather than running them"};
    case proto::QUEUE_SOCKET:
      return {"Queue-bound", "waiting behind other requests"};
    case proto::CHECKPOINT:
      return {"Checkpoint-bound", "saving checkpoints"};
    case proto::COMPILE:
      return {"Compile-bound", "compiling"};
    case proto::COMMUNICATION_STRAGGLER:
      return {"Uneven ranks", "waiting for whichever rank comes last"};
    case proto::COMMUNICATION:
      return {"Communication-bound", "in collectives"};
    case proto::TRANSFER_TO_DEVICE:
      return {"Transfer-bound", "copying data to or from the device"};
    default:
      return {"Unclear", "in work whose records were lost"};
  }
}

// Returns an empty text if the step does not divide.
std::string LargestParts(const Report& report) {
  std::vector<std::string> parts;
  for (const Report::StepPart& part : report.step_parts()) {
    if (parts.size() == kMaxPartsNamed || part.share_of_step() < kSmallestPartNamed) break;
    if (part.kind() == NameOf(PartKind::kOther)) continue;
    parts.push_back(
        absl::StrCat(Shorten(part.name(), kMaxNameBytes), " ", FormatShare(part.share_of_step())));
  }
  return parts.size() > 1
             ? absl::StrCat(" The largest parts of a step are ", absl::StrJoin(parts, ", "), ".")
             : "";
}

// Names the op that lies furthest above its roofline. The longest op may have nothing to gain.
std::string MoveByRoofline(const SteadyState& steady, double roofline_share) {
  std::map<std::string, RatedSum> ops;
  for (const RatedOp& op : steady.efficiency().ops) ops[op.kind().site().op()].Add(op);
  const auto& [name, sum] = *std::ranges::max_element(
      ops, {}, [](const auto& op) { return op.second.ns - op.second.roofline_ns; });
  return absl::StrCat(" The step runs at ", FormatShare(roofline_share),
                      " of the speed that the hardware allows (its roofline), and ",
                      Shorten(name, kMaxNameBytes), " loses the most time (",
                      FormatShare((sum.ns - sum.roofline_ns) / steady.step_ns()), " of a step).");
}

std::string NextMove(const SteadyState& steady, const Verdict& verdict, const Report& report) {
  if (verdict.next)
    return absl::StrCat(" Look first at ", DescribeFinding(steady, *verdict.next).culprit(), ".");
  if (verdict.roofline_share) return MoveByRoofline(steady, *verdict.roofline_share);
  const auto ms_of = [&](const Report::Op& op) {
    return verdict.on_device ? op.device_ms_per_step() : op.self_ms_per_step();
  };
  const auto largest = std::ranges::max_element(report.ops(), {}, ms_of);
  if (largest == report.ops().end() || ms_of(*largest) <= 0)
    return " To go faster, give the model less work.";
  return absl::StrCat(" To go faster, make the ops fewer or cheaper, starting with ",
                      Shorten(largest->name(), kMaxNameBytes), " (",
                      FormatShare(ms_of(*largest) / report.overview().mean_ms()), " of a step).");
}

std::string VerdictSentence(const SteadyState& steady, const Verdict& verdict,
                            const Report& report) {
  const std::string_view device = DeviceKind(steady);
  const auto say = [&](const Diagnosis& diagnosis) {
    const std::string also =
        verdict.limit_share ? absl::StrCat(", and ", FormatShare(*verdict.limit_share),
                                           " is spent ", DiagnosisOf(verdict.limit, steady).how)
                            : "";
    return absl::StrCat(diagnosis.label, ": ", FormatShare(verdict.share),
                        " of the step time is spent ", diagnosis.how, also, ".");
  };
  const std::string model =
      verdict.on_device ? absl::StrCat("in kernels on the ", device) : "in the model's ops";
  switch (verdict.kind) {
    case Verdict::Kind::kNoSteps:
      return report.run().snapshot() ? "A memory snapshot has no steps and no times."
                                     : "No steps were found.";
    case Verdict::Kind::kTooFewSteps:
      return "The run is too short to judge.";
    case Verdict::Kind::kStraggler:
      return absl::StrCat("Straggler: ", report.stragglers(0).description(), ".");
    case Verdict::Kind::kHealthy:
      if (verdict.roofline_share) {
        return absl::StrCat(say({"Healthy", model}), " The step runs at ",
                            FormatShare(*verdict.roofline_share),
                            " of the speed that the hardware allows (its roofline), and no "
                            "needless work was found.");
      }
      return say({"Healthy", model}) +
             " Most matrix multiplications use 16 bits or fewer, and no needless work was found.";
    case Verdict::Kind::kComputeBound:
      return say({"Compute-bound", model}) + (verdict.limit_share ? "" : LargestParts(report)) +
             NextMove(steady, verdict, report);
    case Verdict::Kind::kNeedlessWork:
      return say({std::holds_alternative<GrowingSteps>(verdict.next->evidence) ? "Slowing down"
                                                                               : "Needless work",
                  "on " + DescribeFinding(steady, *verdict.next).culprit()});
    case Verdict::Kind::kUnobserved:
      return say({"Unclear", "in calls whose work was not recorded"});
    case Verdict::Kind::kNoOneBottleneck:
      return say({"No single bottleneck", model});
    case Verdict::Kind::kBottleneck:
      break;
  }
  return say(DiagnosisOf(verdict.limit, steady));
}

// The steps leave validation out, so no finding would lead the user there.
std::string RemarkOnValidation(const Report& report) {
  const auto total_ms = [&](std::string_view name) {
    const auto phase = std::ranges::find(report.phases(), name, &Report::Phase::name);
    return phase != report.phases().end() ? phase->total_ms() : 0;
  };
  const double steps_ms = total_ms("steps");
  const double share =
      steps_ms > 0 ? total_ms("validation") / (total_ms("validation") + steps_ms) : 0;
  if (share < kNotableValidation) return "";
  return absl::StrCat(" Validation is not part of the steps, and takes ", FormatShare(share),
                      " of the loop's time.");
}

}  // namespace

void DescribeVerdict(const SteadyState& steady, const Verdict& verdict, Report& report) {
  std::string text = VerdictSentence(steady, verdict, report);
  if (verdict.device_idle_share) {
    absl::StrAppend(&text, " The ", DeviceKind(steady), " is idle ",
                    FormatShare(*verdict.device_idle_share), " of the time.");
  }
  report.mutable_overview()->set_verdict(text + RemarkOnValidation(report));
  report.mutable_overview()->set_healthy(verdict.is_sound);
}

}  // namespace stepscope

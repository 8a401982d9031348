#include "convert/present/words/framework_advice.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/interval.h"
#include "base/text.h"
#include "convert/model/stored_names.h"
#include "convert/present/words/code_names.h"

namespace stepscope {
namespace {

std::string CheaperStage(const SteadyState& steady, StageWork stage) {
  switch (stage) {
    case StageWork::kSendsToDevice:
      return "This stage sends each batch to its device. Use larger batches.";
    case StageWork::kRunsPyDataset:
      return "Make the PyDataset faster, or give it workers=N and use_multiprocessing=True.";
    case StageWork::kRunsPython:
      return "This is Python code, which runs on one thread at a time. Write it with TensorFlow's "
             "ops.";
    case StageWork::kReads:
      return "Read several files at once (interleave with num_parallel_calls), or cache() what "
             "fits in memory.";
    case StageWork::kUsesAllCores:
      return absl::StrCat(
          "This stage already runs on all ", CountOf(steady.summary().segment().cores(), "core"),
          ". Make it cheaper, map after batch(), or cache() what is the same in each epoch.");
    case StageWork::kOther:
      break;
  }
  return "Give this stage's map() num_parallel_calls=tf.data.AUTOTUNE if there are cores to spare, "
         "map after batch(), or cache() what is the same in each epoch.";
}

// Keras makes a pipeline even of plain arrays, so the job may have no dataset of its own.
bool RunsInKeras(const SteadyState& steady, const Culprit& culprit) {
  return IsMostlyUnder(steady.summary(), culprit, [](const proto::Frame& frame) {
    return absl::StrContains(frame.file(), "keras/src/");
  });
}

std::string AdviseOnPipeline(const SteadyState& steady, const SlowCode& code, StageWork stage) {
  const Culprit& culprit = code.culprit;
  if (culprit.category == proto::PREFETCH_STARTUP && RunsInKeras(steady, culprit)) {
    return "Keras rebuilds its input pipeline for each epoch and each call, and begins with no "
           "batches prefetched. Use fewer and longer epochs or calls.";
  }
  if (culprit.category == proto::PREFETCH_STARTUP) {
    return "Each iter() rebuilds the pipeline and begins with no batches prefetched. Use repeat(), "
           "and keep one iterator.";
  }
  if (!IsInput(culprit.category)) {
    return "This is the fixed overhead of fetching each batch from tf.data. It also includes waits "
           "for batches that were begun before the trace started. Use larger batches, or iterate "
           "inside the tf.function.";
  }
  if (!culprit.producer) {
    return "The pipeline's stages are recorded only in some steps, and no batch in those steps was "
           "this slow. Record with --detail all to see which stage is to blame.";
  }
  if (ProducerOf(steady.summary(), culprit).unseen()) {
    const auto& warnings = steady.summary().segment().typed_warnings();
    return std::ranges::count(warnings, proto::Warning::TRACE_JSON_READ, &proto::Warning::kind) > 0
               ? "A trace.json file does not show which stage is slow. Run the report on the "
                 "trace's .xplane.pb file instead."
               : "The trace does not show the pipeline's stages. Trace with host_tracer_level=2.";
  }
  if (!code.loader.step_with_prefetch_ns) return CheaperStage(steady, stage);
  return absl::StrCat(
      "Ending the pipeline with prefetch(tf.data.AUTOTUNE) would bring a step to about ",
      FormatDuration(ToMs(*code.loader.step_with_prefetch_ns)), ". ", CheaperStage(steady, stage));
}

}  // namespace

std::optional<std::string> AdviseOnTensorFlowOrJax(const SteadyState& steady,
                                                   const SlowCode& code) {
  if (code.loader.stage) return AdviseOnPipeline(steady, code, *code.loader.stage);
  const Culprit& culprit = code.culprit;
  const proto::Segment& segment = steady.summary().segment();
  if (segment.framework() == proto::PYTORCH) return std::nullopt;
  const bool jax = segment.framework() == proto::JAX;
  switch (culprit.category) {
    case proto::HOST_PYTHON:
      return "Vectorise this code or run it less often. If it makes batches, move it into tf.data "
             "or a loader's workers, which run in parallel with the step.";
    case proto::HOST_PREEMPTED:
      return "The model's ops are ready to run but no CPU core is free. Lower the framework's "
             "thread counts, or stop other programs on this machine.";
    case proto::COMPILE:
      return absl::StrCat(
          segment.imported_from().empty() ? "The reason for compiling was not recorded. "
                                          : "The trace does not say why the code was compiled, but "
                                            "`stepscope run` records that. ",
          jax ? "JAX_EXPLAIN_CACHE_MISSES=1 shows what changes from call to call."
              : "A tf.function is traced for each new shape, dtype or Python value, which its "
                "pretty_printed_concrete_signatures() lists.");
    case proto::CHECKPOINT:
      if (culprit.subject == kKerasSave) return "Save less often, or save only the weights.";
      return jax ? "Save less often, or in the background with Orbax's AsyncCheckpointer."
                 : "Save less often, or in the background with "
                   "tf.train.CheckpointOptions(enable_async=True).";
    case proto::LAUNCH_DISPATCH:
    case proto::LAUNCH_LATENCY:
      return jax ? "This is the fixed overhead of dispatching each call, however small it is. "
                   "If some ops run outside jax.jit, such as the optimizer's update, jit them. "
                   "Otherwise use larger batches, or lax.scan over several steps."
                 : "The ops are so short that the overhead of dispatching them matters. If they "
                   "run eagerly, put the step in a tf.function. Otherwise use larger batches, set "
                   "steps_per_execution in Keras, or set jit_compile=True on a GPU.";
    case proto::LAUNCH_SYNC:
      return absl::StrCat("The ", LoopNoun(steady.summary()),
                          " waits here for a result, and the device then waits for the next call. "
                          "Read results only every few steps.");
    case proto::TRANSFER_TO_DEVICE:
      return jax ? "Send the next batch with jax.device_put while the device works on the current "
                   "batch, and send data in its smallest dtype."
                 : "End the pipeline with tf.data.experimental.prefetch_to_device, and send data "
                   "in its smallest dtype.";
    case proto::TRANSFER_TO_HOST:
    case proto::TRANSFER_ON_DEVICE:
      return "Keep results on the device that uses them, and fetch them less often.";
    case proto::HOST_UNOBSERVED:
      if (segment.imported_from().empty()) return std::nullopt;
      return "The trace has no events during this time, so the loop was most likely running Python "
             "code. Trace with python_tracer_level=1 to see which function.";
    default:
      return std::nullopt;
  }
}

}  // namespace stepscope

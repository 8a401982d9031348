#include "convert/findings/compiler_advice.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "convert/findings/replay.h"
#include "convert/timeline/interval.h"

namespace stepscope {
namespace {

absl::string_view CheaperStage(const SteadyState& steady, const Culprit& culprit) {
  const absl::string_view name =
      culprit.path.empty()
          ? absl::string_view()
          : steady.summary().frames(static_cast<int>(culprit.path.back())).function();
  if (absl::StrContains(name, "PyFunc")) {
    return "This is Python code, which runs on one thread at a time. Write it with TensorFlow's "
           "ops.";
  }
  if (culprit.category == proto::INPUT_READ) {
    return "Read several files at once (interleave with num_parallel_calls), or cache() what fits "
           "in memory.";
  }
  return "Give its map num_parallel_calls=tf.data.AUTOTUNE if there are cores to spare, map after "
         "batch(), or cache() what is the same in each epoch.";
}

std::string AdviseOnPipeline(const SteadyState& steady, const Culprit& culprit) {
  if (culprit.producer &&
      steady.summary().producers(static_cast<int>(*culprit.producer)).unseen()) {
    return "The trace does not show the pipeline's stages. Trace with host_tracer_level=2.";
  }
  std::string advice;
  if (culprit.leads_producer && culprit.producer &&
      steady.summary().producers(static_cast<int>(*culprit.producer)).workers() == 0) {
    const double gain_ns =
        ReplayNs(steady) - ReplayNs(steady, {.workers = {{*culprit.producer, 1}}});
    advice = absl::StrCat(
        "Ending the pipeline with prefetch(tf.data.AUTOTUNE) would bring a step to about ",
        FormatDuration(ToMs(steady.step_ns() - gain_ns)), ". ");
  }
  return absl::StrCat(advice, CheaperStage(steady, culprit));
}

}  // namespace

std::optional<std::string> AdviseOnTensorFlowOrJax(const SteadyState& steady,
                                                   const Culprit& culprit) {
  const proto::Framework framework = steady.summary().segment().framework();
  if (framework == proto::PYTORCH) return std::nullopt;
  const bool jax = framework == proto::JAX;
  if (IsInput(culprit.category)) return AdviseOnPipeline(steady, culprit);
  switch (culprit.category) {
    case proto::PREFETCH_HANDOFF:
    case proto::PREFETCH_IDLE:
      return "The batch's making is not in the trace, or had not begun. Prefetch more batches, or "
             "trace more steps.";
    case proto::COMPILE:
      return jax ? "It is compiled again for each new shape or static argument; "
                   "JAX_EXPLAIN_CACHE_MISSES=1 "
                   "shows which. Pad its inputs to a few sizes."
                 : "It is traced again for each new shape or Python value. Pass tensors, not "
                   "Python numbers, "
                   "and give it an input_signature or reduce_retracing=True.";
    case proto::CHECKPOINT:
      return "Save less often, or in the background with "
             "tf.train.CheckpointOptions(enable_async=True).";
    case proto::LAUNCH_DISPATCH:
    case proto::LAUNCH_LATENCY:
      return jax ? "The calls are too short to cover their dispatch. Use larger batches, or put "
                   "more into one "
                   "jitted call, as with lax.scan over several steps."
                 : "The ops are too short to cover their dispatch. Use larger batches, "
                   "jit_compile=True, or in "
                   "Keras steps_per_execution.";
    case proto::LAUNCH_SYNC:
      return "The loop waits here for a result, and the device then waits for the next call. Read "
             "results once in many steps.";
    case proto::TRANSFER_TO_DEVICE:
      return jax ? "Send the next batch with jax.device_put while the device works on this one, in "
                   "its smallest type."
                 : "End the pipeline with tf.data.experimental.prefetch_to_device, and send data "
                   "in its smallest type.";
    case proto::TRANSFER_TO_HOST:
    case proto::TRANSFER_ON_DEVICE:
      return "Keep results on the device that uses them, and fetch them less often.";
    case proto::HOST_UNOBSERVED:
      return "The trace has no events here, so it is most likely the loop's own Python. Trace with "
             "python_tracer_level=1 to see which function.";
    default:
      return std::nullopt;
  }
}

}  // namespace stepscope

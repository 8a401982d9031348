// The words and advice for findings of work that the job could do without.
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/interval.h"
#include "base/text.h"
#include "convert/present/words/code_names.h"
#include "convert/present/words/finding_words.h"
#include "convert/present/words/units.h"

namespace stepscope {
namespace {

// Puts "<what> in <the path's last function>" and the chain that leads there.
FindingWords WordsAtPath(const SteadyState& steady, const std::string& what,
                         const std::vector<uint32_t>& path) {
  if (path.empty()) return {.culprit = what};
  const proto::Summary& summary = steady.summary();
  FindingWords words{.culprit = absl::StrCat(what, " in ", FrameName(summary, path.back())),
                     .line = &summary.frames(static_cast<int>(path.back()))};
  for (size_t i = path.size() > kMaxLinks ? path.size() - kMaxLinks : 0; i < path.size(); ++i)
    words.chain.push_back(Shorten(FrameName(summary, path[i]), kMaxLinkBytes));
  return words;
}

}  // namespace

FindingWords WordsFor(const AnomalyMode&, const Finding&, const SteadyState&) {
  return {.culprit = "autograd's anomaly detection",
          .advice =
              "Anomaly detection records the Python stack of every op, and checks every gradient "
              "for NaN. Remove torch.autograd.set_detect_anomaly(True), detect_anomaly() or the "
              "trainer's option for it, and switch it on only to look for a NaN."};
}

FindingWords WordsFor(const DebugSwitch& debug, const Finding&, const SteadyState&) {
  switch (debug.kind) {
    case DebugSwitch::Kind::kLaunchBlocking:
      return {.culprit = "CUDA_LAUNCH_BLOCKING=1",
              .advice =
                  "This environment variable is set, so each launch waits for its kernel. Unset "
                  "it. The predicted gain assumes that the host then launches while kernels run."};
    case DebugSwitch::Kind::kNoMemoryCaching:
      return {
          .culprit = "PYTORCH_NO_CUDA_MEMORY_CACHING=1",
          .advice =
              "This environment variable is set, so each tensor's memory comes from the driver. "
              "Unset it. The predicted gain assumes that the cache then serves all tensors."};
    case DebugSwitch::Kind::kDeterministic:
      return {.culprit = "work that deterministic mode slows",
              .advice =
                  "torch.use_deterministic_algorithms(True) is on, so new tensors are filled and "
                  "some ops take a slower form. Switch it off, or keep it and set "
                  "torch.utils.deterministic.fill_uninitialized_memory = False. The predicted gain "
                  "assumes that this halves the time."};
    case DebugSwitch::Kind::kTracer:
      break;
  }
  const std::string tool = Shorten(debug.tool, kMaxNameBytes);
  return {.culprit = absl::StrCat("Python code that runs under ", tool),
          .advice = absl::StrCat(
              "The job is being traced by ", tool,
              ", which slows all Python code. Run the job without it. The tool's overhead is not "
              "measured, so the predicted gain assumes that it is half of this time.")};
}

FindingWords WordsFor(const DenseTable& dense, const Finding&, const SteadyState&) {
  const proto::Setting& tables = *dense.tables;
  const std::string kind = Shorten(tables.subject(), kMaxNameBytes);
  std::string advice = absl::StrCat(
      "A step looks up at most ", FormatCount(static_cast<double>(tables.count())), " of ",
      CountOf(static_cast<double>(tables.rows()), "row"), " (",
      FormatBytes(static_cast<double>(tables.bytes())), "), but the gradient covers every row");
  if (dense.gradient_ns > 0)
    absl::StrAppend(&advice, " (", FormatDuration(ToMs(dense.gradient_ns)), ")");
  if (dense.optimizer_ns > 0) {
    absl::StrAppend(&advice, " and the optimizer updates every row (",
                    FormatDuration(ToMs(dense.optimizer_ns)), ")");
  }
  absl::StrAppend(&advice, ". Give nn.", kind,
                  " sparse=True, and update it with SGD, Adagrad or SparseAdam, with no weight "
                  "decay. The predicted gain assumes that only the rows in use then take time.");
  return {.culprit = absl::StrCat("updating every row of an ", kind, " table"), .advice = advice};
}

FindingWords WordsFor(const SlicesInLoop& loop, const Finding&, const SteadyState&) {
  FindingWords words{
      .culprit = "indexing a tensor slice by slice",
      .advice = absl::StrCat(
          "A step reads or writes ", CountOf(loop.slices, "slice"),
          ", and for each of them the backward pass makes a gradient of the whole tensor. In place "
          "of out[i] = y, join the pieces with one torch.stack or torch.cat. In place of x[i], "
          "take all pieces with one x.unbind() or x.split(). The predicted gain assumes that one "
          "such gradient remains.")};
  if (loop.site != nullptr) {
    words.line = &loop.site->line();
    absl::StrAppend(&words.culprit, " in ", Shorten(FrameName(*words.line), kMaxLinkBytes));
  }
  return words;
}

FindingWords WordsFor(const FreshPages& pages, const Finding&, const SteadyState&) {
  return {.culprit = "getting memory from the system",
          .advice = absl::StrCat(
              "A step has ", CountOf(pages.faults, "page fault"),
              " for memory that it does not keep. Most likely glibc gives large freed tensors back "
              "to the system. To have it keep them, at some cost in memory, start the job with "
              "MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000. The predicted gain is the "
              "job's time in the kernel, which lies in ops and in the lines that free tensors.")};
}

FindingWords WordsFor(const UnfusedOptimizer& optimizer, const Finding&, const SteadyState&) {
  const std::string name =
      optimizer.name.empty() ? "the optimizer" : Shorten(optimizer.name, kMaxNameBytes);
  return {.culprit = "an unfused optimizer",
          .advice = absl::StrCat(
              "The optimizer runs several ops, and each of them reads all the parameters again. ",
              optimizer.has_fused_form
                  ? absl::StrCat("Give ", name, " fused=True.")
                  : absl::StrCat("With its current settings, ", name,
                                 " cannot use fused=True, but torch.compile can fuse its step."),
              " The predicted gain assumes that this halves the time.")};
}

FindingWords WordsFor(const Recomputation& again, const Finding&, const SteadyState&) {
  if (!again.function.empty()) {
    return {.culprit =
                absl::StrCat("running the model again in ", Shorten(again.function, kMaxNameBytes)),
            .advice =
                "This function calls the model during the backward pass, usually to save memory. "
                "If there is memory to spare, look for a form of it that lets autograd keep the "
                "activations. The predicted gain counts only the model's own ops."};
  }
  return {.culprit = "recomputing activations",
          .advice =
              "The backward pass runs the forward pass again, as gradient checkpointing does to "
              "save memory. If there is memory to spare, switch that off "
              "(gradient_checkpointing=False, or no torch.utils.checkpoint), or use it for fewer "
              "layers. The predicted gain assumes that all activations fit."};
}

FindingWords WordsFor(const UncachedDecoding& decoding, const Finding&, const SteadyState& steady) {
  FindingWords words = WordsAtPath(steady, "decoding with no cache", decoding.path);
  words.advice = absl::StrCat(
      CountOf(static_cast<double>(decoding.calls), "call"),
      " of the model each took one token more than the call before. Their mean input length was ",
      FormatCount(decoding.mean_length),
      " tokens. Keep the keys and values of earlier tokens in a cache (use_cache=True, or "
      "past_key_values), and pass only the new token. The predicted gain assumes that each call "
      "then costs as little as a call on a short input.");
  return words;
}

std::string DescribeGrowth(const StepGrowth& growth) {
  return absl::StrCat("Steps get slower throughout the run, from ",
                      FormatDuration(ToMs(growth.first_ns)), " in its first fifth to ",
                      FormatDuration(ToMs(growth.last_ns)), " in its last fifth. ");
}

FindingWords WordsFor(const GrowingSteps& growing, const Finding&, const SteadyState& steady) {
  FindingWords words = WordsAtPath(steady, "work that grows with each step", growing.path);
  words.advice = DescribeGrowth(growing.growth) +
                 "Unless that is intended, look for a tensor, a list or an autograd graph that "
                 "each step adds to and then processes in full, as when decoding with no cache. "
                 "The predicted gain assumes that steps stay as short as they were at the start.";
  return words;
}

}  // namespace stepscope

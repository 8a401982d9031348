// The words and advice for findings that blame a call path.
#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/interval.h"
#include "base/text.h"
#include "convert/analysis/findings/model_work.h"
#include "convert/model/frameworks.h"
#include "convert/model/stored_names.h"
#include "convert/present/words/code_names.h"
#include "convert/present/words/compile_advice.h"
#include "convert/present/words/device_advice.h"
#include "convert/present/words/finding_words.h"
#include "convert/present/words/framework_advice.h"
#include "convert/present/words/io_words.h"
#include "convert/present/words/part_names.h"
#include "convert/present/words/request_words.h"
#include "convert/present/words/units.h"

namespace stepscope {
namespace {

// The advice is to run a periodic cost so rarely that it takes this share of a step.
constexpr double kTolerableShare = 0.02;
constexpr double kMaxRarer = 500;  // Beyond this, it would as good as never run.
// Each tensor of a worker's batch takes a few tenths of a millisecond to receive, which a recording
// with no workers cannot show.
constexpr double kBatchWorthAWorkerNs = 4 * kMillisecond;
// A part is named if it has this share of the time in dispatching.
constexpr double kNotableDispatch = 0.15;
constexpr size_t kMostDispatchParts = 2;

std::string Duration(double ns) { return FormatDuration(ToMs(ns)); }

std::string CoresInUse(const SteadyState& steady) {
  return absl::StrFormat("%.1f of %s", steady.CoresInUse(),
                         CountOf(steady.summary().segment().cores(), "core"));
}

// Every worker would run all of such a dataset.
bool IsInUsersIterable(const SteadyState& steady, const Culprit& culprit) {
  return IsMostlyUnder(steady.summary(), culprit, [](const proto::Frame& frame) {
    return OriginOf(frame.file()) == Origin::kUser &&
           (frame.function().ends_with("__iter__") || frame.function().ends_with("__next__"));
  });
}

std::string MoreWorkers(const SteadyState& steady, const SlowCode& code,
                        const WorkerForecast& forecast) {
  const proto::Producer& producer = ProducerOf(steady.summary(), code.culprit);
  if (forecast.workers == 0) {
    if (!forecast.limited_by_cores) return "";
    return absl::StrCat(producer.processes() ? "More producer processes" : "A higher num_workers",
                        " would not help, as the job uses ", CoresInUse(steady), " already. ");
  }
  if (producer.workers() == 0 &&
      steady.load(*code.culprit.producer).batch_ns < kBatchWorthAWorkerNs)
    return "Receiving a batch from a worker can take as long, so num_workers may not help. ";
  const char* option = "num_workers=";
  if (producer.threads()) option = "A DataLoader with num_workers=";
  if (code.loader.wrapped_by_keras)
    option = "A PyDataset with use_multiprocessing=True and workers=";
  const std::string more = producer.processes()
                               ? absl::StrCat("Using ", forecast.workers, " producer processes")
                               : absl::StrCat(option, forecast.workers);
  std::string advice =
      absl::StrCat(more, " would bring a step to about ", Duration(forecast.step_ns));
  if (const int cores = steady.summary().segment().cores(); forecast.limited_by_cores)
    absl::StrAppend(&advice, ", which is the best possible on ", CountOf(cores, "core"));
  if (forecast.op_threads_left > 0) {
    absl::StrAppend(&advice, ". Call torch.set_num_threads(", forecast.op_threads_left,
                    ") too, or the workers will hold up the ops' threads");
  }
  if (forecast.worst_step_ns > forecast.step_ns) {
    absl::StrAppend(&advice, ". Ops that need all their threads would then make a step take up to ",
                    Duration(forecast.worst_step_ns));
  }
  if (producer.workers() == 0 && IsInUsersIterable(steady, code.culprit))
    advice += ". Each worker must then yield only its own samples, as get_worker_info() tells it";
  if (steady.LosesCoresToOthers())
    advice += ". That needs free cores, but other threads or programs kept them busy in this run";
  return advice + ". ";
}

const char* CheaperInput(Category category) {
  switch (category) {
    case proto::INPUT_NETWORK:
      return "The time is spent waiting on the network. Fetch a batch's samples at once, or cache "
             "them on local disk.";
    case proto::INPUT_READ:
      return "The time is spent reading files. Use fewer, larger reads, pack small files into "
             "shards, or copy them to local disk.";
    case proto::INPUT_DECODE:
      return "The time is spent decoding. Store the data already decoded, or at the size that you "
             "train on.";
    case proto::INPUT_COLLATE:
      return "The time is spent collating samples into a batch. Use whole-tensor ops, and keep "
             "samples small (uint8, not float) until they reach the loop.";
    case proto::INPUT_UNOBSERVED:
      return "The slow function is unknown, because the code that makes batches has no stack "
             "samples. See the warnings.";
    default:
      return "To make this code faster, vectorise it, or precompute what does not change between "
             "epochs.";
  }
}

bool IsLibrarys(const SteadyState& steady, const Culprit& culprit) {
  return !culprit.path.empty() &&
         OriginOf(steady.summary().frames(static_cast<int>(culprit.path.back())).file()) !=
             Origin::kUser;
}

// The framework's own functions, such as those that stack tensors, do not count.
bool IsLibrarysWork(const SteadyState& steady, const Culprit& culprit) {
  return IsMostlyUnder(steady.summary(), culprit, [](const proto::Frame& frame) {
    return OriginOf(frame.file()) == Origin::kLibrary;
  });
}

std::string AdviseOnInput(const SteadyState& steady, const SlowCode& code, std::string remedy) {
  const Culprit& culprit = code.culprit;
  if (culprit.category == proto::INPUT_UNOBSERVED &&
      !steady.summary().segment().imported_from().empty()) {
    return absl::StrCat(ProducerOf(steady.summary(), culprit).unseen()
                            ? "Raise num_workers"
                            : "The loop makes its own batches. Set num_workers",
                        ", or make each sample cheaper. This trace does not show which function is "
                        "slow, but `stepscope run` records that.");
  }
  if (remedy.empty() && culprit.category == proto::INPUT_TRANSFORM && IsLibrarys(steady, culprit)) {
    remedy = absl::StrCat(
        "To make this library call faster, give it smaller inputs, run it once before training, or "
        "run it on the ",
        DeviceKind(steady), ".");
  }
  if (remedy.empty() && culprit.category == proto::INPUT_COLLATE && IsLibrarysWork(steady, culprit))
    remedy =
        "A library does this work for each batch. Precompute whatever is the same in every epoch.";
  if (remedy.empty()) remedy = CheaperInput(culprit.category);
  if (!culprit.producer || !code.loader.with_more_workers) return remedy;
  return absl::StrCat("A batch takes ", Duration(steady.load(*culprit.producer).batch_ns),
                      " to make. ", MoreWorkers(steady, code, *code.loader.with_more_workers),
                      remedy);
}

bool IsOccasional(const SlowCode& code) {
  return code.recurrence && std::round(code.recurrence->period_steps) > 1;
}

std::string Frequency(const SlowCode& code) {
  if (!IsOccasional(code)) return "";
  const std::string steps = CountOf(code.recurrence->period_steps, "step");
  const std::string each = Duration(code.recurrence->ns_each);
  if (code.recurrence->is_one_off) {
    return absl::StrCat("It ran only once in ", steps, ", and took ", each,
                        ". A longer run gains less, unless it comes again. ");
  }
  return absl::StrCat("It runs once every ", steps, " and takes ", each, " each time. ");
}

bool LearnsByActing(const SteadyState& steady) {
  return steady.summary().segment().analyzer_state().learns_by_acting();
}

std::string AdviseOnMessages(const SteadyState& steady) {
  return absl::StrCat("This is the cost of passing messages, not of the other processes' work. ",
                      LearnsByActing(steady)
                          ? "Step cheap environments in this process, as DummyVecEnv and "
                            "SyncVectorEnv do, or give each process several environments."
                          : "Do small jobs in this process, or send several jobs in each message.");
}

std::string LessOften(const SteadyState& steady, const SlowCode& code, std::string_view action) {
  // Acting and stepping environments are the algorithm itself, and come in every step.
  if (LearnsByActing(steady) && code.culprit.category != proto::CHECKPOINT && !IsOccasional(code)) {
    return "";
  }
  const double held_ns = steady.PerStep(code.culprit.ns);
  const double rest_ns = std::max(steady.step_ns() - held_ns, kTolerableShare * steady.step_ns());
  const double rarer = held_ns / (kTolerableShare * rest_ns);
  if (rarer > kMaxRarer) return Frequency(code);
  const std::string how_often =
      code.recurrence
          ? "once every " + CountOf(std::ceil(code.recurrence->period_steps * rarer), "step")
          : "one time in " + FormatCount(std::ceil(rarer));
  return absl::StrCat(Frequency(code), action, " ", how_often, " would cost only ",
                      FormatShare(kTolerableShare), " of a step. ");
}

const char* AdviseOnEpochStart(const proto::Producer& producer) {
  return producer.workers() > 0 && !producer.persistent()
             ? "The workers restart with each iter(), which means each epoch. Pass "
               "persistent_workers=True, and keep one iterator for a whole epoch."
             : "Each epoch begins with no batches prefetched. Make epochs longer, with a sampler "
               "that repeats the dataset.";
}

std::string DescribeColdStart(const std::optional<ColdStart>& start) {
  if (!start) return "";
  return absl::StrCat(" A new worker's first batch takes ", Duration(start->first_batch_ns),
                      ", while later batches take ", Duration(start->later_batch_ns),
                      ". The predicted gain includes that difference.");
}

std::optional<std::string> AdviseOnCommunication(proto::Category category) {
  switch (category) {
    case proto::COMMUNICATION_STRAGGLER:
      return "No single rank is to blame, because a different rank is last each time. Balance "
             "their work, for example with batches of similar length, and make all ranks collect "
             "garbage or log in the same steps.";
    case proto::COMMUNICATION_TRANSFER:
      return "This is the data transfer itself, after all ranks have reached the collective. Send "
             "less data, use a smaller dtype, or communicate less often, for example with "
             "no_sync().";
    case proto::COMMUNICATION:
      return "The loop waits for other ranks. If another rank has a finding of its own, that is "
             "the cause, so fix it first. Otherwise communicate less often, for example with "
             "no_sync().";
    default:
      return std::nullopt;
  }
}

bool RunsModel(const StepPart& part) {
  return (IsStandard(part.kind) && part.kind != PartKind::kData) ||
         std::ranges::any_of(part.parts, RunsModel);
}

// Returns a sentence that names the largest parts of the step's dispatching, if it has several.
// Where steps are shorter than the time between samples, a category is spread over all parts that
// lie between two spans. So only those that run the model are named, and with no share.
std::string WhereDispatchLies(const SteadyState& steady) {
  StepParts parts = PartsOf(steady);
  const auto ns_of = [](const StepPart& part) { return part.category_ns[proto::LAUNCH_DISPATCH]; };
  std::ranges::stable_sort(parts, std::greater(), ns_of);
  const double all_ns = steady.PerStep(steady.category_ns()[proto::LAUNCH_DISPATCH]);
  std::vector<std::string> named;
  for (const StepPart& part : parts) {
    if (named.size() == kMostDispatchParts || ns_of(part) <= kNotableDispatch * all_ns) break;
    if (RunsModel(part)) named.push_back(Shorten(PartName(part, parts), kMaxNameBytes / 2));
  }
  return named.size() > 1 ? absl::StrCat("Most of it is in ", absl::StrJoin(named, " and "), ". ")
                          : "";
}

// A trace has no settings, so only its ops tell.
bool MayFuseOptimizer(const SteadyState& steady) {
  if (!SettingsNamed(steady, kFusableSetting).empty()) return true;
  return SettingsNamed(steady, kOtherOptimizerSetting).empty() &&
         std::ranges::none_of(TotalsWithOps(steady).ops(),
                              [](const auto& op) { return IsFusedOptimizerOp(op.first); });
}

const char* OrCompile(const SteadyState& steady) {
  const bool is_compiled = std::ranges::any_of(
      TotalsWithOps(steady).ops(), [](const auto& op) { return IsCompiledRegion(op.first); });
  return CanBeCompiled(steady) && !is_compiled ? " or torch.compile" : "";
}

std::string AdviseOnDispatch(const SteadyState& steady) {
  const double all_ns = steady.PerStep(steady.category_ns()[proto::LAUNCH_DISPATCH]);
  std::string optimizer;
  if (TimeInPart(steady, PartKind::kOptimizer)[proto::LAUNCH_DISPATCH] >
          kNotableDispatch * all_ns &&
      MayFuseOptimizer(steady)) {
    optimizer = SettingsNamed(steady, kFusableSetting).empty()
                    ? "A fused or foreach optimizer calls fewer ops. "
                    : "With fused=True, the optimizer would call fewer ops. ";
  }
  return absl::StrCat(
      "This is the fixed overhead of calling each op, however small the op is. ",
      WhereDispatchLies(steady),
      LearnsByActing(steady)
          ? "Step more environments at once, so that each model call serves "
            "several of them, and update on larger batches. "
          : absl::StrCat("If a Python loop calls the ops, replace it with one batched op. "
                         "Otherwise use larger batches",
                         OrCompile(steady), ". "),
      optimizer);
}

bool IsInForwardPass(const SteadyState& steady, const Culprit& culprit) {
  return IsMostlyUnder(steady.summary(), culprit, [](const proto::Frame& frame) {
    return frame.function().ends_with(".forward") &&
           PartOfLibraryFunction(ShortPath(frame.file()), frame.function()) != PartKind::kFunction;
  });
}

// Whether the user's code calls a library that has no modules, such as SciPy.
bool CallsPlainLibrary(const SteadyState& steady, const Culprit& culprit) {
  const auto is_librarys_module = [](const proto::Frame& frame) {
    return OriginOf(frame.file()) != Origin::kUser && frame.function().ends_with(".forward");
  };
  return !IsLibrarys(steady, culprit) && culprit.library_call &&
         OriginOf(steady.summary().frames(static_cast<int>(*culprit.library_call)).file()) ==
             Origin::kLibrary &&
         !IsMostlyUnder(steady.summary(), culprit, is_librarys_module);
}

// While the event loop runs one of the user's functions, its own frames are on no path.
bool IsIdleEventLoop(const SteadyState& steady, const Culprit& culprit) {
  return IsMostlyUnder(steady.summary(), culprit, [](const proto::Frame& frame) {
    return frame.function().ends_with("_run_once") &&
           absl::StartsWith(ShortPath(frame.file()), "asyncio/");
  });
}

std::string AdviseOnCollections(const SteadyState& steady, const SlowCode& code) {
  if (!SettingsNamed(steady, kFrozenHeapSetting).empty()) {
    return Frequency(code) +
           "The job has already frozen its older objects, so the garbage collector scans only "
           "newer objects. Keep fewer lists, dicts and objects alive, raise gc.set_threshold(), "
           "and take any gc.collect() out of the " +
           LoopNoun(steady.summary()) + ".";
  }
  return Frequency(code) +
         "Call gc.freeze() once the model and data are loaded, so that the garbage collector skips "
         "those objects, and take any gc.collect() out of the " +
         LoopNoun(steady.summary()) + ".";
}

std::string AdviseOnBusyCores(const SteadyState& steady) {
  const bool has_workers = std::ranges::any_of(
      steady.summary().producers(), [](const auto& producer) { return producer.workers() > 0; });
  return absl::StrCat(
      "The model's ops are ready to run, but no CPU core is free. The training loop ",
      has_workers ? "and the loader's workers use " : "uses ", CoresInUse(steady),
      ". The rest goes to the threads of ops or of NumPy, ",
      steady.summary().segment().world_size() > 1 ? "to other ranks, " : "",
      "or to other programs. Lower torch.set_num_threads()", has_workers ? ", num_workers" : "",
      " or OPENBLAS_NUM_THREADS, or stop other programs on this machine.");
}

bool IsInAutogradFunction(const SteadyState& steady, const Culprit& culprit) {
  if (culprit.path.empty()) return false;
  const proto::Frame& own = steady.summary().frames(static_cast<int>(culprit.path.back()));
  if (!own.function().ends_with("backward") || OriginOf(own.file()) != Origin::kUser) return false;
  // A trainer may have a method of that name too, which lies around the pass.
  return std::ranges::any_of(
      LoopPathsOf(steady.summary(), steady.totals()), [&](const LoopPath& path) {
        const auto pass = std::ranges::find(path.calls, PartKind::kBackward, &LoopCall::kind);
        return std::ranges::count(pass, path.calls.end(), own.function(), &LoopCall::name) > 0;
      });
}

std::string AdviseOnBlocking(const SteadyState& steady, const SlowCode& code) {
  const Culprit& culprit = code.culprit;
  if (culprit.subject == kInMessages) return AdviseOnMessages(steady);
  if (culprit.subject == kInCall) {
    return "The loop hands this work to another thread or process, and then waits for the "
           "result. Make the work cheaper, run more such calls at once, or start it earlier "
           "and do other work meanwhile.";
  }
  if (culprit.waiter) {
    return "The loop waits until another thread or process has finished this work. Hand the "
           "work over without waiting for it, or hold a lock only to copy what is shared.";
  }
  if (IsIdleEventLoop(steady, culprit)) {
    return "The event loop has nothing to run. In a server this is the wait for clients, which "
           "costs nothing. Otherwise, start the awaited operations earlier, or run them "
           "concurrently.";
  }
  if (culprit.library_runs_loop) {
    return Frequency(code) +
           "The library's training loop waits here, most likely for its own threads. Look for "
           "settings that control what it does between steps and between epochs.";
  }
  return "The loop sleeps or blocks here. " + LessOften(steady, code, "Doing it") +
         "Remove the wait, or move it to another thread.";
}

std::string AdviseOnPython(const SteadyState& steady, const SlowCode& code) {
  const Culprit& culprit = code.culprit;
  if (IsInAutogradFunction(steady, culprit)) {
    return "This is your own code for the backward pass. Write the layer with PyTorch's ops, "
           "which autograd differentiates by itself, or give this code less work.";
  }
  if (IsInForwardPass(steady, culprit)) {
    if (CallsPlainLibrary(steady, culprit)) {
      return "The forward pass makes this call outside PyTorch's ops. Give it less work, or "
             "write it with those ops.";
    }
    return absl::StrCat(
        "This is Python code inside the model's forward pass. ",
        IsLibrarysWork(steady, culprit) ? "" : "If it loops over samples, vectorise it. ",
        "Larger batches", OrCompile(steady), " reduce the overhead that each call has.");
  }
  return absl::StrCat(
      culprit.in_loop && culprit.library_call ? "Give this call less work" : "Vectorise this code",
      LearnsByActing(steady) ? ". If it runs for each action, step more environments at once. "
                             : ", or move it to a loader worker or another process. ",
      LessOften(steady, code, "If it can be skipped, running it"));
}

std::optional<std::string> AdviseOnHost(const SteadyState& steady, const SlowCode& code) {
  const Culprit& culprit = code.culprit;
  switch (culprit.category) {
    case proto::HOST_GC:
      return AdviseOnCollections(steady, code);
    case proto::HOST_GIL:
      return "Another thread runs Python code, and the loop must get the GIL back after every op. "
             "Move that work to a process, or into calls that release the GIL.";
    case proto::HOST_BLOCKED:
      return AdviseOnBlocking(steady, code);
    case proto::HOST_IO:
      if (code.io && code.io->kind == IoTargetKind::kPeer) {
        return Frequency(code) +
               "The loop waits for each reply before it goes on. If a step makes several requests, "
               "send them all at once, from a thread pool or asyncio, or as one batch. If it makes "
               "only one request, overlap that with the model's work.";
      }
      return "The loop waits for file or socket calls here. " +
             LessOften(steady, code, "Doing it") +
             "To shorten the wait, buffer the reads and writes, or move them to another thread.";
    case proto::HOST_PYTHON:
      return AdviseOnPython(steady, code);
    case proto::KERNEL_CPU:
      return Frequency(code) +
             "These ops run outside the model's modules. If a Python loop calls them, replace it "
             "with one batched op. If they make batches, move them to a loader's workers. If they "
             "compute metrics or logs, run them less often or on less data.";
    case proto::HOST_NATIVE:
      return "To see which part of this code takes the time, add spans inside it or run perf.";
    case proto::HOST_PREEMPTED:
      return AdviseOnBusyCores(steady);
    default:
      return std::nullopt;
  }
}

std::string Advise(const SteadyState& steady, const SlowCode& code) {
  const Culprit& culprit = code.culprit;
  if (const auto advice = AdviseOnRequest(steady, culprit)) return *advice;
  const std::string io_remedy(code.io ? AdviseOnIoCalls(*code.io) : "");
  if (culprit.category == proto::HOST_PYTHON && culprit.library_runs_loop) {
    return absl::StrCat(
        "This is the library's own work around the model, which is much the same for a batch of "
        "any size. Use larger batches, or switch off logging and checks that you do not need.",
        steady.summary().segment().framework() == proto::JAX
            ? " If it calls JAX's ops one by one, jit it."
            : "");
  }
  if (culprit.category == proto::HOST_PYTHON && culprit.in_library_loop) {
    return Frequency(code) +
           "This is library code that the library's training loop runs in addition to the model. "
           "Look for settings that control how much work it does and how often it runs.";
  }
  if (const auto advice = AdviseOnCompiling(steady, culprit)) return Frequency(code) + *advice;
  if (const auto advice = AdviseOnTensorFlowOrJax(steady, code))
    return absl::StrCat(io_remedy, " ", *advice);
  if (IsInput(culprit.category)) return AdviseOnInput(steady, code, io_remedy);
  if (!io_remedy.empty() && culprit.category != proto::CHECKPOINT)
    return Frequency(code) + io_remedy;
  if (const auto advice = AdviseOnDevice(steady, culprit)) return *advice;
  if (const auto advice = AdviseOnCommunication(culprit.category)) return *advice;
  if (const auto advice = AdviseOnHost(steady, code)) return *advice;
  switch (culprit.category) {
    case proto::PREFETCH_STARTUP:
      return Frequency(code) + AdviseOnEpochStart(ProducerOf(steady.summary(), culprit)) +
             DescribeColdStart(code.loader.cold_start);
    case proto::PREFETCH_HANDOFF:
      if (ProducerOf(steady.summary(), culprit).processes()) {
        return "Each item is pickled and copied through a pipe. Send less data, or put large "
               "arrays in shared memory.";
      }
      return culprit.in_loop
                 ? "Each tensor of a batch is received from the worker separately. Return fewer, "
                   "larger tensors rather than lists or Python objects, or use larger batches."
                 : "This runs in the training process whenever a batch is taken, whatever the "
                   "number of workers. Make it cheaper, or move it into the dataset.";
    case proto::PREFETCH_IDLE:
      return "The workers are asked for batches too late: raise prefetch_factor.";
    case proto::CHECKPOINT:
      return LessOften(steady, code, "Saving") +
             "To keep training while saving, copy the state and write it in the background, as "
             "torch.distributed.checkpoint.async_save does.";
    case proto::COMPILE:
      return Frequency(code) +
             "The code is compiled again after warm-up. TORCH_LOGS=recompiles shows why; if shapes "
             "vary, pad them to a few sizes or pass dynamic=True.";
    case proto::LAUNCH_DISPATCH:
      return AdviseOnDispatch(steady);
    default:
      if (!steady.summary().segment().imported_from().empty()) {
        return "The trace has no events during this time. To see which function runs, record with "
               "`stepscope run`, or pass with_stack=True to torch.profiler.";
      }
      return "Nothing was recorded during this time, not even a stack sample. Any warnings say "
             "why. If there are no warnings, record a longer run to get more samples.";
  }
}

const char* WhyMasked(const SteadyState& steady, const Culprit& culprit) {
  if (IsInput(culprit.category)) return "";
  if (IsOnDevice(culprit.category) && steady.summary().segment().uses_device())
    return "Fix the host code first, because it takes just as long to prepare and launch a step. ";
  return "Fix the input pipeline first. Until then, time saved here only adds to the wait for "
         "batches. ";
}

}  // namespace

FindingWords WordsFor(const SlowCode& code, const Finding&, const SteadyState& steady) {
  return {
      .culprit = FullCulpritName(steady.summary(), code.culprit),
      .chain = ChainOf(steady, code.culprit, code.io ? DescribeIoCalls(*code.io) : ""),
      .advice = absl::StrCat(code.masked ? WhyMasked(steady, code.culprit) : "",
                             code.growth ? DescribeGrowth(*code.growth) +
                                               "This code causes the growth. Look for data that "
                                               "each step adds to and then processes in full. "
                                         : "",
                             Advise(steady, code)),
      .line = code.line_to_show};
}

}  // namespace stepscope

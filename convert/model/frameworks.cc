#include "convert/model/frameworks.h"

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace stepscope {
namespace {

using proto::Collective;

// In all tables, the first row that matches counts.

constexpr KnownFunction kLibraryFunctions[] = {
    {"torch/serialization.py", "save", Role::kCheckpoint, SpanKind::kCheckpoint, "torch.save"},
    {"torch/distributed/checkpoint/state_dict_saver.py", "", Role::kCheckpoint},
    {"torch/_dynamo/convert_frame.py", "", Role::kCompile},
    {"torch/_inductor/compile_fx.py", "", Role::kCompile},
    {"torch/fx/traceback.py", "format_stack", Role::kAnomalyMode},
    {"torch/distributed/distributed_c10d.py", "", Role::kCollective},
    {"torch/nn/modules/module.py", "_call_impl", Role::kModule, SpanKind::kForward, "forward"},
    {"torch/autograd/graph.py", "", Role::kModel},
    {"torch/autograd/__init__.py", "backward", Role::kModel, SpanKind::kBackward, "backward"},
    {"torch/optim/optimizer.py", "wrapper", Role::kModel, SpanKind::kOptimizerStep,
     "Optimizer.step"},
    {"torch/optim/", "step", Role::kModel},
    {"torch/optim/", "wrapper", Role::kModel},
    {"torch/optim/", "zero_grad", Role::kModel},
    {"torch/_dynamo/eval_frame.py", "", Role::kModel},
    {"torch/nn/functional.py", "cross_entropy", Role::kModel},
    {"torch/nn/functional.py", "binary_cross_entropy", Role::kModel},
    {"torch/nn/functional.py", "log_softmax", Role::kModel},
    {"torch/nn/functional.py", "nll_loss", Role::kModel},
    {"torch/nn/functional.py", "mse_loss", Role::kModel},
    {"torch/serialization.py", "load", Role::kFile},
    {"torch/nn/modules/module.py", "_wrapped_call_impl", Role::kPlumbing},
    {"torch/optim/", "_use_grad", Role::kPlumbing},
    {"torch/utils/_contextlib.py", "", Role::kPlumbing},
    {"torch/utils/data/dataloader.py", "__iter__", Role::kLoader, SpanKind::kLoaderStart,
     "iter(DataLoader)"},
    {"torch/utils/data/dataloader.py", "__next__", Role::kLoader, SpanKind::kLoaderNext,
     "next(DataLoader)"},
    {"torch/utils/data/dataloader.py", "_get_data", Role::kLoader, SpanKind::kLockWait},
    {"torch/utils/data/dataloader.py", "", Role::kLoader},
    {"torch/utils/data/_utils/collate.py", "default_collate", Role::kNone, SpanKind::kCollate,
     "Collate"},
    {"torch/utils/data/_utils/fetch.py", "fetch", Role::kPlumbing, SpanKind::kFetch, "Fetch batch"},
    {"torch/utils/data/_utils/fetch.py", "", Role::kPlumbing},
    {"torch/utils/data/_utils/worker.py", "", Role::kPlumbing},
    {"torchdata/stateful_dataloader/stateful_dataloader.py", "", Role::kLoader},
    {"torchdata/stateful_dataloader/worker.py", "_worker_loop", Role::kPlumbing},

    {"tensorflow/python/saved_model/save.py", "", Role::kCheckpoint},
    {"orbax/checkpoint/", "save", Role::kCheckpoint},
    {"flax/training/checkpoints.py", "save", Role::kCheckpoint},
    {"keras/src/layers/layer.py", "__call__", Role::kModule},
    {"tensorflow/python/eager/backprop.py", "gradient", Role::kModel},
    {"tensorflow/python/util/traceback_utils.py", "", Role::kPlumbing},
    {"keras/src/utils/traceback_utils.py", "", Role::kPlumbing},
    {"tf_keras/src/utils/traceback_utils.py", "", Role::kPlumbing},
    {"jax/_src/traceback_util.py", "", Role::kPlumbing},
    {"tensorflow/python/data/ops/iterator_ops.py", "", Role::kLoader},

    {"safetensors/", "save", Role::kCheckpoint},
    {"lightning/pytorch/trainer/trainer.py", "save_checkpoint", Role::kCheckpoint},
    {"pytorch_lightning/trainer/trainer.py", "save_checkpoint", Role::kCheckpoint},
    {"urllib3/", "", Role::kNetwork},
    {"grpc/", "", Role::kNetwork},
    {"PIL/ImageFile.py", "load", Role::kDecode},
    {"PIL/Image.py", "open", Role::kDecode},
    {"torchvision/io/", "", Role::kDecode},
    {"torchcodec/", "", Role::kDecode},
    {"soundfile.py", "", Role::kDecode},
    {"imageio/", "", Role::kDecode},
    {"h5py/", "", Role::kFile},
    {"numpy/lib/", "read_array", Role::kFile},
    {"numpy/lib/", "write_array", Role::kFile},
    {"stepscope/", "", Role::kPlumbing},
    {"tqdm/", "__iter__", Role::kPlumbing},
};

constexpr KnownFunction kStandardFunctions[] = {
    {"importlib._bootstrap", "", Role::kImport},
    {"threading.py", "_bootstrap", Role::kThreadStart},
    {"multiprocessing/process.py", "_bootstrap", Role::kThreadStart, SpanKind::kWorkerStart},
    {"queue.py", "get", Role::kTakeItem},
    {"queue.py", "put", Role::kGiveItem},
    {"concurrent/futures/_base.py", "", Role::kTakeItem},
    {"multiprocessing/pool.py", "get", Role::kTakeItem},
    {"multiprocessing/pool.py", "next", Role::kTakeItem},
    {"socket.py", "", Role::kNetwork},
    {"ssl.py", "", Role::kNetwork},
    {"http/", "", Role::kNetwork},
    {"json/decoder.py", "", Role::kDecode},
    {"gzip.py", "read", Role::kDecode},
    {"pathlib", "read_", Role::kFile},
    {"pathlib", "write_", Role::kFile},
    {"pathlib", "open", Role::kFile},
    {"pathlib", "stat", Role::kFile},
    {"pathlib", "unlink", Role::kFile},
    {"pathlib", "rename", Role::kFile},
    {"genericpath", "", Role::kFile},
    {"glob.py", "", Role::kFile},
    {"shutil.py", "", Role::kFile},
    {"tempfile.py", "", Role::kFile},
    {"tarfile.py", "", Role::kFile},
    {"threading.py", "run", Role::kPlumbing},
    {"multiprocessing/process.py", "", Role::kPlumbing},
    {"concurrent/futures/thread.py", "", Role::kPlumbing},
    {"contextlib.py", "", Role::kPlumbing},
    {"runpy", "", Role::kPlumbing},
};

// The functions that are a part of a step. Paths match by their start, and names in full.
constexpr struct {
  std::string_view path;
  std::string_view function;
  PartKind part;
} kPartFunctions[] = {
    {"torch/nn/modules/module.py", "_call_impl", PartKind::kForward},
    {"torch/nn/modules/module.py", "_wrapped_call_impl", PartKind::kForward},
    {"torch/_tensor.py", "backward", PartKind::kBackward},
    {"torch/autograd/__init__.py", "backward", PartKind::kBackward},
    {"torch/autograd/__init__.py", "grad", PartKind::kBackward},
    {"torch/utils/checkpoint.py", "recompute_fn", PartKind::kRecompute},
    {"torch/optim/", "wrapper", PartKind::kOptimizer},
    {"torch/optim/optimizer.py", "zero_grad", PartKind::kOptimizer},
    {"torch/amp/grad_scaler.py", "step", PartKind::kOptimizer},
    {"torch/utils/data/dataloader.py", "__iter__", PartKind::kData},
    {"torch/utils/data/dataloader.py", "__next__", PartKind::kData},
    // These modules prepare the model's input or score its output, so they run no forward pass.
    {"torchmetrics/", "forward", PartKind::kFunction},
    {"torchvision/transforms/", "forward", PartKind::kFunction},
    {"torchaudio/transforms/", "forward", PartKind::kFunction},

    {"keras/src/layers/layer.py", "__call__", PartKind::kForward},
    {"tf_keras/src/engine/base_layer.py", "__call__", PartKind::kForward},
    {"tensorflow/python/eager/backprop.py", "gradient", PartKind::kBackward},
    {"keras/src/optimizers/", "apply_gradients", PartKind::kOptimizer},
    {"keras/src/optimizers/", "apply", PartKind::kOptimizer},
    {"tf_keras/src/optimizers/", "apply_gradients", PartKind::kOptimizer},
    {"tensorflow/python/data/ops/iterator_ops.py", "__next__", PartKind::kData},

    {"optax/", "update_fn", PartKind::kOptimizer},
    {"optax/", "apply_updates", PartKind::kOptimizer},
    {"jax/_src/interpreters/ad.py", "backward_pass", PartKind::kBackward},
};

constexpr struct {
  std::string_view path;
  std::string_view function;
  proto::MemoryHolder::Kind kind;
} kAllocatingFunctions[] = {
    {"torch/nn/modules/", "__init__", proto::MemoryHolder::PARAMETERS},
    {"torch/nn/modules/module.py", "_apply", proto::MemoryHolder::PARAMETERS},
    {"torch/optim/", "_init_group", proto::MemoryHolder::OPTIMIZER},
    {"torch/optim/optimizer.py", "load_state_dict", proto::MemoryHolder::OPTIMIZER},
    {"torch/nn/parallel/distributed.py", "_ddp_init_helper", proto::MemoryHolder::GRADIENTS},
};

// torch.profiler strips the folders of sys.path from file names, so there only the first part of a
// path tells a library's file from the user's. These lists have such parts, each between spaces.
// The files of kLibraryFunctions need no entry.
constexpr std::string_view kFrameworks = " jax jaxlib keras tensorflow tf_keras torch ";
constexpr std::string_view kPackages =
    " PIL accelerate albumentations apex cv2 deepspeed diffusers einops flash_attn h5py lightning "
    "lightning_fabric megatron numpy pandas peft pytorch_lightning requests safetensors scipy "
    "sklearn tensorboard timm tokenizers torchaudio torchmetrics torchrec torchvision tqdm "
    "transformer_engine transformers triton typing_extensions.py urllib3 vllm wandb webdataset ";
constexpr std::string_view kStandardModules =
    " _weakrefset.py abc.py asyncio collections concurrent contextlib.py copy.py copyreg.py ctypes "
    "dataclasses.py enum.py functools.py genericpath.py glob.py gzip.py hmac.py http importlib "
    "inspect.py json logging multiprocessing os.py pathlib pathlib.py pickle.py posixpath.py "
    "queue.py random.py re re.py runpy.py selectors.py shutil.py socket.py ssl.py subprocess.py "
    "tarfile.py tempfile.py threading.py traceback.py types.py typing.py warnings.py weakref.py ";
// Many projects have their own folder "datasets", so Hugging Face's is known by its modules.
constexpr std::string_view kHuggingFaceDatasets =
    " arrow_dataset.py arrow_reader.py arrow_writer.py dataset_dict.py download features "
    "filesystems fingerprint.py formatting iterable_dataset.py packaged_modules table.py utils ";

// The start of an event's name, and what such an event is.
using KnownEvent = std::pair<std::string_view, SpanKind>;

constexpr KnownEvent kTorchEvents[] = {
    {"aten::", SpanKind::kOp},
    {"ProfilerStep#", SpanKind::kStepMarker},
    {"enumerate(DataLoader)#", SpanKind::kLoaderNext},
    {"Optimizer.step#", SpanKind::kOptimizerStep},
    {"Optimizer.zero_grad#", SpanKind::kOp},
    {"DistributedDataParallel.forward", SpanKind::kForward},
    {"FullyShardedDataParallel.forward", SpanKind::kForward},
    {"Torch-Compiled Region", SpanKind::kOp},
    {"nccl:", SpanKind::kOp},  // It only queues the collective.
    {"gloo:", SpanKind::kCollective},
    {"mpi:", SpanKind::kCollective},
};

constexpr KnownEvent kXlaEvents[] = {
    {"DevicePut", SpanKind::kStaging},
    {"H2D Dispatch", SpanKind::kStaging},
    {"np.asarray(jax.Array)", SpanKind::kDeviceWait},
    {"CommonPjRtBuffer::Await", SpanKind::kDeviceWait},
    {"XLA_compile", SpanKind::kCompile},
    {"XlaCompiler::Compile", SpanKind::kCompile},
};

constexpr KnownEvent kJaxCompilation[] = {
    {"backend_compile", SpanKind::kCompile},
    {"lower_sharding_computation", SpanKind::kCompile},
    {"PjRtCApiClient::Compile", SpanKind::kCompile},
};

constexpr std::string_view kJaxFiles =
    " api.py array.py dispatch.py pjit.py profiler.py pxla.py traceback_util.py tree_util.py ";

constexpr KnownEvent kTensorFlowOps[] = {
    {"SaveV2", SpanKind::kCheckpoint},       {"MergeV2Checkpoints", SpanKind::kCheckpoint},
    {"__inference_", SpanKind::kRuntime},    {"__forward_", SpanKind::kRuntime},
    {"IteratorGetNext", SpanKind::kRuntime}, {"ReduceDataset", SpanKind::kRuntime},
    {"Collective", SpanKind::kCollective},   {"Nccl", SpanKind::kCollective},
    {"Horovod", SpanKind::kCollective},
};

constexpr KnownEvent kTpuOps[] = {
    {"all-", SpanKind::kDeviceCollective},
    {"collective-", SpanKind::kDeviceCollective},
    {"reduce-scatter", SpanKind::kDeviceCollective},
};

// These may stand anywhere in a name, in any case and with any dashes or underscores.
constexpr std::pair<std::string_view, Collective::Kind> kCollectiveKinds[] = {
    {"allreduce", Collective::ALL_REDUCE},
    {"allgather", Collective::ALL_GATHER},
    {"reducescatter", Collective::REDUCE_SCATTER},
    {"alltoall", Collective::ALL_TO_ALL},
    {"barrier", Collective::BARRIER},
    {"broadcast", Collective::BROADCAST},
    {"reduce", Collective::REDUCE},
    {"gather", Collective::GATHER},
    {"scatter", Collective::SCATTER},
    {"send", Collective::POINT_TO_POINT},
    {"recv", Collective::POINT_TO_POINT},
};

bool HasFirstPartOf(std::string_view list, std::string_view path) {
  const std::string_view first = path.substr(0, path.find('/'));
  return !first.empty() && absl::StrContains(list, absl::StrCat(" ", first, " "));
}

bool HasAny(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return absl::StrContains(text, word); });
}

std::string_view WithoutClass(std::string_view function) {
  return function.substr(function.rfind('.') + 1);
}

template <typename Matches>
const KnownFunction* FindKnownFunction(Matches matches) {
  using Table = std::span<const KnownFunction>;
  for (const Table table : {Table(kLibraryFunctions), Table(kStandardFunctions)}) {
    if (const auto row = std::ranges::find_if(table, matches); row != table.end()) return &*row;
  }
  return nullptr;
}

std::optional<SpanKind> FindKnownEvent(std::span<const KnownEvent> table, std::string_view name) {
  for (const auto& [start, kind] : table) {
    if (absl::StartsWith(name, start)) return kind;
  }
  return std::nullopt;
}

}  // namespace

Origin OriginOfModulePath(std::string_view path) {
  if (absl::StartsWith(path, "/")) return Origin::kUser;
  if (HasFirstPartOf(kFrameworks, path)) return Origin::kFramework;
  if (HasFirstPartOf(kStandardModules, path)) return Origin::kStandardLibrary;
  if (absl::ConsumePrefix(&path, "datasets/"))
    return HasFirstPartOf(kHuggingFaceDatasets, path) ? Origin::kLibrary : Origin::kUser;
  const auto has_path = [&](const KnownFunction& row) { return absl::StartsWith(path, row.path); };
  return HasFirstPartOf(kPackages, path) || std::ranges::any_of(kLibraryFunctions, has_path)
             ? Origin::kLibrary
             : Origin::kUser;
}

bool IsGeneratedCode(std::string_view file) {
  return absl::StartsWith(file, "<eval_with_key>") ||
         HasAny(file, {"/torchinductor_", "/__autograph_generated_file", "/torch_geometric.nn."});
}

Role RoleOfLibraryFunction(std::string_view path, std::string_view function) {
  function = WithoutClass(function);
  const KnownFunction* known = FindKnownFunction([&](const KnownFunction& row) {
    return absl::StartsWith(path, row.path) && absl::StartsWith(function, row.function);
  });
  return known != nullptr ? known->role : Role::kNone;
}

std::optional<PartKind> PartOfLibraryFunction(std::string_view path, std::string_view function) {
  for (const auto& row : kPartFunctions) {
    if (WithoutClass(function) == row.function && absl::StartsWith(path, row.path)) return row.part;
  }
  return std::nullopt;
}

std::optional<proto::MemoryHolder::Kind> KindOfLibraryAllocation(std::string_view path,
                                                                 std::string_view function) {
  for (const auto& row : kAllocatingFunctions) {
    if (WithoutClass(function) == row.function && absl::StartsWith(path, row.path)) return row.kind;
  }
  return std::nullopt;
}

Role RoleOfPipelinePart(std::string_view name) {
  if (absl::StartsWith(name, "Decode") || absl::StrContains(name, "Parse")) return Role::kDecode;
  const bool reads =
      absl::EndsWith(name, "Record") || absl::EndsWith(name, "TextLine") || name == "ReadFile";
  return reads ? Role::kFile : Role::kNone;
}

// Only the end of the path is compared, so that a framework which runs from its sources is known.
const KnownFunction* FindSpanOfFunction(std::string_view file, std::string_view function) {
  function = WithoutClass(function);
  return FindKnownFunction([&](const KnownFunction& row) {
    return row.span != SpanKind::kRange && function == row.function &&
           absl::EndsWith(file, row.path) && absl::EndsWith(absl::StripSuffix(file, row.path), "/");
  });
}

std::optional<SpanKind> KindOfTorchEvent(std::string_view name) {
  if (const auto kind = FindKnownEvent(kTorchEvents, name)) return kind;
  return absl::EndsWith(name, "(dynamo_timed)") ? std::optional(SpanKind::kCompile) : std::nullopt;
}

std::optional<SpanKind> KindOfNvtxRange(std::string_view name) {
  if (const auto kind = KindOfTorchEvent(name)) return kind;
  // FSDP's range has its module's name. As an op, it keeps equal layers from passing for steps.
  if (name == "record_param_comms" || absl::StartsWith(name, "FSDP::pre_forward ("))
    return SpanKind::kOp;
  std::string letters = absl::AsciiStrToLower(name);
  std::erase_if(letters, [](char c) { return !absl::ascii_isalpha(c); });
  if (const size_t epoch = letters.find("epoch"); epoch != std::string::npos)
    letters.erase(epoch, std::size("epoch") - 1);
  std::string_view word = letters;
  absl::ConsumeSuffix(&word, "of");  // As in "step 3 of 100".
  for (const char* adjective : {"training", "train", "global"})
    absl::ConsumePrefix(&word, adjective);
  // With no number, "batch" is as likely to be the loading of one.
  const bool is_step = word == "step" || word == "iteration" || word == "iter" ||
                       (word == "batch" && std::ranges::any_of(name, absl::ascii_isdigit));
  return is_step ? std::optional(SpanKind::kStepMarker) : std::nullopt;
}

std::optional<SpanKind> KindOfXlaEvent(std::string_view name) {
  return FindKnownEvent(kXlaEvents, name);
}

std::optional<SpanKind> KindOfTensorFlowOp(std::string_view type) {
  return FindKnownEvent(kTensorFlowOps, type);
}

std::optional<SpanKind> KindOfTpuOp(std::string_view name) { return FindKnownEvent(kTpuOps, name); }

bool IsBackwardOp(std::string_view name) {
  return absl::StartsWith(name, "autograd::engine::") || IsGradientAccumulation(name);
}

bool IsCompiledRegion(std::string_view op) {
  return absl::StartsWith(op, "CompiledFunction") ||
         absl::StrContains(op, "Torch-Compiled Region") ||
         absl::StrContains(op, "Call CompiledFxGraph");
}

// The names of PyTorch's own nodes have a namespace, or end in a digit.
std::optional<std::string_view> PythonFunctionOfNode(std::string_view name) {
  const bool is_one = absl::ConsumeSuffix(&name, "Backward") && !absl::StrContains(name, "::") &&
                      !absl::StrContains(name, "Checkpoint") && !IsCompiledRegion(name);
  return is_one ? std::optional(name) : std::nullopt;
}

bool IsDoubleBackwardOp(std::string_view name) {
  return absl::StrContains(name, "BackwardBackward");
}

bool IsGradientAccumulation(std::string_view name) {
  return absl::EndsWith(name, "torch::autograd::AccumulateGrad");
}

bool IsJaxCompilation(std::string_view name) {
  return FindKnownEvent(kJaxCompilation, name).has_value();
}

bool IsJaxFile(std::string_view name) { return HasFirstPartOf(kJaxFiles, name); }

bool IsEngineStep(std::string_view annotation) {
  return absl::StartsWith(annotation, "step[") ||
         (absl::StartsWith(annotation, "execute_") && absl::StrContains(annotation, "_context_") &&
          absl::StrContains(annotation, "_generation_"));
}

Collective::Kind KindOfCollective(std::string_view name) {
  std::string letters = absl::AsciiStrToLower(name);
  std::erase_if(letters, [](char c) { return c == '_' || c == '-'; });
  for (const auto& [word, kind] : kCollectiveKinds) {
    if (absl::StrContains(letters, word)) return kind;
  }
  return Collective::OTHER;
}

// These are the names that cuBLAS, cuDNN, CUTLASS and rocBLAS use.
bool IsFp32Product(std::string_view kernel) {
  if (absl::StartsWith(kernel, "Cijk_")) return HasAny(kernel, {"_SB_", "_S_B_"});
  return HasAny(kernel, {"sgemm", "scudnn", "f32f32_f32f32"}) &&
         !HasAny(kernel, {"tf32", "tensorop"});
}

int OpThreadsOf(const proto::Summary& summary) {
  const auto threads =
      std::ranges::find(summary.settings(), kOpThreadsSetting, &proto::Setting::name);
  if (threads == summary.settings().end()) return 0;
  return static_cast<int>(std::clamp<int64_t>(threads->count(), 0, INT32_MAX));
}

bool IsNarrowProduct(std::string_view kernel) {
  if (absl::StartsWith(kernel, "nvjet_")) return !absl::StartsWith(kernel, "nvjet_s");
  if (absl::StartsWith(kernel, "Cijk_")) return HasAny(kernel, {"_HHS_", "_BBS_", "_HB_", "_F8"});
  const std::string name = absl::AsciiStrToLower(kernel);
  return HasAny(name, {"gemm", "conv", "fprop", "grad", "fmha", "flash", "matmul"}) &&
         HasAny(name, {"f16", "fp16", "bfloat16", "half", "h884", "h1688", "hgemm", "fp8", "e4m3",
                       "e5m2", "fp4"});
}

// These are the names that cuDNN and MIOpen use.
bool IsLayoutConversion(std::string_view kernel) {
  return HasAny(kernel, {"nchwToNhwc", "nhwcToNchw", "batched_transpose_"});
}

const char* PatternInsideOp(std::string_view op, std::string_view caller) {
  constexpr std::string_view kNode = "autograd::engine::evaluate_function: ";
  if (absl::ConsumePrefix(&op, kNode)) {
    if (op == "SelectBackward0" || op == "SliceBackward0" || op == "torch::autograd::CopySlices")
      return kSliceGradient;
    return absl::StartsWith(op, "Embedding") ? kTableGradient : nullptr;
  }
  // A node's own ops are called by the node, and these by the engine around it.
  if (absl::StartsWith(caller, kNode) &&
      (op == "aten::isnan" || op == "aten::_is_any_true" || op == "aten::item")) {
    return kNanChecks;
  }
  return op == "aten::fill_" && absl::StartsWith(caller, "aten::empty") ? kFillingEmpty : nullptr;
}

bool IsFusedOptimizerOp(std::string_view op) {
  return absl::StartsWith(op, "aten::_fused_") && absl::EndsWith(op, "_");
}

const char* PatternOfOp(std::string_view op, bool in_optimizer) {
  if (in_optimizer) {
    const bool unfused = absl::StartsWith(op, "aten::") && !IsFusedOptimizerOp(op);
    return unfused ? kUnfusedOptimizer : nullptr;
  }
  if (op == "aten::bmm" || op == "aten::baddbmm") return kBatchedProducts;
  return op == "aten::_softmax" || op == "aten::_softmax_backward_data" ? kSoftmax : nullptr;
}

}  // namespace stepscope

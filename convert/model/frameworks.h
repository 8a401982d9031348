// What the names of frameworks and libraries mean: their files, functions, trace events, kernels
// and collectives. To teach stepscope a library, add a row to a table in frameworks.cc.
//
// The names of GPU runtime calls are in profiler/journal/device_names.h, as the recorder needs
// them.
#pragma once

#include <optional>
#include <string_view>

#include "convert/model/code_map.h"
#include "convert/model/parts.h"
#include "profiler/journal/vocabulary.h"
#include "protos/summary.pb.h"

namespace stepscope {

// Returns whose file this is, given its path below a folder of sys.path. Returns kUser if no table
// has it.
Origin OriginOfModulePath(std::string_view path);

// Whether a framework wrote this file while the job ran.
bool IsGeneratedCode(std::string_view file);

struct KnownFunction {
  std::string_view path;      // The start of the file's path below a folder of sys.path.
  std::string_view function;  // The start of its name, without the class that Python 3.10 omits.
  Role role;
  // The span that a sample in this function implies where the process has no recorder. A row that
  // has one gives the path and the name in full.
  SpanKind span = SpanKind::kRange;
  std::string_view span_name;
};

// For a library's function, given the file's path below a folder of sys.path.
Role RoleOfLibraryFunction(std::string_view path, std::string_view function);

// Returns the part of a step that a call of this library function is, if it is one.
std::optional<PartKind> PartOfLibraryFunction(std::string_view path, std::string_view function);

// Returns what the tensors that this library function allocates are for, if it always is the same.
std::optional<proto::MemoryHolder::Kind> KindOfLibraryAllocation(std::string_view path,
                                                                 std::string_view function);

// For a stage or an op of tf.data.
Role RoleOfPipelinePart(std::string_view name);

// Returns null if a sampled frame in this function implies no span.
const KnownFunction* FindSpanOfFunction(std::string_view file, std::string_view function);

// These classify the events of other profilers' traces, and return nothing for an unknown name.
std::optional<SpanKind> KindOfTorchEvent(std::string_view name);
std::optional<SpanKind> KindOfXlaEvent(std::string_view name);
std::optional<SpanKind> KindOfTensorFlowOp(std::string_view type);
std::optional<SpanKind> KindOfTpuOp(std::string_view name);

// For a range that a library or the user has marked with NVTX.
std::optional<SpanKind> KindOfNvtxRange(std::string_view name);

// Whether autograd's engine runs this op for a node of the backward pass.
bool IsBackwardOp(std::string_view name);
// Whether such an op adds a gradient to its parameter's.
bool IsGradientAccumulation(std::string_view name);
// Whether torch.compile's code runs inside this op.
bool IsCompiledRegion(std::string_view op);
// Returns "Scale" for "ScaleBackward", the node of a torch.autograd.Function. Checkpointing and
// compiled graphs use such functions too, and do not count.
std::optional<std::string_view> PythonFunctionOfNode(std::string_view name);
// Whether the op's name shows that it is the backward pass of a backward op. Those of most
// activations do, and a trace has no other sign of create_graph=True.
bool IsDoubleBackwardOp(std::string_view name);

// Whether this event, inside the call of a jitted function, is part of compiling it.
bool IsJaxCompilation(std::string_view name);

// Whether XProf's name of a Python file, which has no folder, is one of JAX's own.
bool IsJaxFile(std::string_view name);
// Whether a serving engine, such as vLLM or SGLang, puts this annotation around each of its steps.
bool IsEngineStep(std::string_view annotation);

// Classifies an op or a kernel by its name, in any framework's spelling.
proto::Collective::Kind KindOfCollective(std::string_view name);

// The kinds of kernel for which a faster way is known. They are stored on disk, as the keys of
// DeviceTotals.patterns and PhaseTotals.patterns.
inline constexpr char kFp32Products[] = "fp32 products";
inline constexpr char kUnfusedOptimizer[] = "unfused optimizer";
// A step that has both of these is assumed to compute attention.
inline constexpr char kBatchedProducts[] = "batched products";
inline constexpr char kSoftmax[] = "softmax";

// The backward pass of a lookup in a table.
inline constexpr char kTableGradient[] = "table gradient";
// The backward pass of a read or a write of part of a tensor.
inline constexpr char kSliceGradient[] = "slice gradient";
inline constexpr char kNanChecks[] = "nan checks";
// Deterministic mode fills each new tensor.
inline constexpr char kFillingEmpty[] = "filling empty tensors";

// The names of a Setting. python/stepscope/_hooks/pytorch/settings.py has them too.
inline constexpr char kDeterministicSetting[] = "deterministic";
inline constexpr char kLaunchBlockingSetting[] = "launch blocking";
inline constexpr char kNoCachingSetting[] = "no memory caching";
inline constexpr char kFrozenHeapSetting[] = "frozen heap";
inline constexpr char kDoubleBackwardSetting[] = "double backward";  // It has create_graph=True.
inline constexpr char kTracerSetting[] = "tracer";                   // Its subject is the tool.
inline constexpr char kOpThreadsSetting[] = "op threads";  // `count` threads share one op's work.
// Each second has `count` faults for pages that are not kept, and `cpu_ns` in the kernel.
inline constexpr char kPageFaultsSetting[] = "page faults";
// The subject of these is the optimizer's class, and `bytes` those of the parameters it updates.
inline constexpr char kFusableSetting[] = "fusable optimizer";  // It lacks only fused=True.
inline constexpr char kOtherOptimizerSetting[] = "other optimizer";
// The tables whose dense gradients are nearly all zeros. The subject is the kind of lookup, `count`
// the lookups of a step, and `rows` and `bytes` the size of the tables.
inline constexpr char kDenseTableSetting[] = "dense table";

// By convention, the function that an optimizer calls to run the rest of a step has such a name.
inline bool IsOptimizersClosure(std::string_view function) { return function.ends_with("closure"); }

// Returns how many threads share one op's work, or zero if that was not recorded.
int OpThreadsOf(const proto::Summary& summary);

// Whether a kernel multiplies matrices or convolves in 16 bits or fewer.
bool IsNarrowProduct(std::string_view kernel);

// Returns the pattern of all that runs inside `op`, which `caller` called, or null if it has none.
const char* PatternInsideOp(std::string_view op, std::string_view caller);

// Whether a kernel multiplies matrices or convolves in fp32, without tensor cores.
bool IsFp32Product(std::string_view kernel);

// Whether a kernel only changes the order of a convolution's channels, to or from channels-last.
bool IsLayoutConversion(std::string_view kernel);

bool IsFusedOptimizerOp(std::string_view op);

// Returns the pattern of the kernels that `op` launches, or null if they have none.
const char* PatternOfOp(std::string_view op, bool in_optimizer);

}  // namespace stepscope

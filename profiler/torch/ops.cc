#include "profiler/torch/ops.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/symbol.h"
#include "profiler/cupti/source.h"
#include "profiler/host/tracer.h"
#include "profiler/python/own_stack.h"
#include "profiler/torch/sequence.h"

namespace stepscope::torch_ops {
namespace {

struct RecordFunction;

// Stands for std::unique_ptr<at::ObserverContext>. The destructor makes it return in memory.
struct ObserverContextPointer {
  ~ObserverContextPointer() {}  // NOLINT(modernize-use-equals-default)
  void* context = nullptr;
};

// The layout of at::RecordFunctionCallback.
struct Callback {
  ObserverContextPointer (*start)(const RecordFunction*);
  void (*end)(const RecordFunction*, void*);
  double sampling_probability = 1.0;
  // Ops and autograd nodes; not TorchScript's internals or the user's own ranges.
  bool scopes[10] = {true, true};
  bool needs_inputs = false;
  bool needs_outputs = false;
  bool needs_ids = false;
};
static_assert(sizeof(Callback) == 40);

struct Torch {
  uint64_t (*add_global_callback)(Callback);
  void (*disable_callback)(uint64_t);
  void (*reenable_callback)(uint64_t);
  const char* (*name)(const RecordFunction*);
  bool (*is_async)(const RecordFunction*);
  uint64_t (*next_sequence_number)();
};

Torch torch;
uint64_t callback_handle;
// Whether this process has called SyncDetail(). A forked loader worker never does, as its ops are
// simply input time.
constinit std::atomic<bool> follows_collector = false;
constinit std::atomic<bool> enabled = false;
journal::NameId detail_on_name;
journal::NameId detail_off_name;
constinit SequenceField sequence_field;

struct Nesting {
  int depth;
  bool in_backward;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Nesting nesting{};

void Announce(bool in_detail) {
  journal::ThreadLog* log = tracer::Log();
  if (log == nullptr) return;
  log->Instant(in_detail ? detail_on_name : detail_off_name);
  journal::Store(tracer::LatestHeader().in_detail, in_detail);
}

void CloseWindow() {
  if (!enabled.exchange(false)) return;
  torch.disable_callback(callback_handle);
  Announce(false);
}

bool WindowWanted() {
  return follows_collector.load(std::memory_order_relaxed) && tracer::DetailWanted();
}

// Kernels run long after their op, where no sample would find it, so the outermost op says who
// called it. A backward op has no caller of its own, and says which forward op it belongs to.
void BeginForDevice(journal::ThreadLog& log, const RecordFunction* op, std::string_view text) {
  const journal::NameId name = tracer::Intern(SpanKind::kOp, text);
  if (nesting.depth == 1) nesting.in_backward = text.starts_with("autograd::engine::");
  if (nesting.depth == 1 && !nesting.in_backward) {
    const AttributeWord sequence(Attribute::kSequence, torch.next_sequence_number());
    sequence_field.Observe(op, sequence.value());
    log.Begin(name, {&sequence, 1});
    python::RecordCaller(log);
    return;
  }
  const auto node =
      nesting.depth == 2 && nesting.in_backward ? sequence_field.Read(op) : std::nullopt;
  const AttributeWord backward_of(Attribute::kBackwardOf, node.value_or(0));
  log.Begin(name, {&backward_of, node ? 1U : 0U});
}

// An asynchronous range may end on another thread, and has no place among this one's spans.
ObserverContextPointer OnStart(const RecordFunction* op) {
  if (torch.is_async(op)) return {};
  ++nesting.depth;
  if (!WindowWanted()) {
    CloseWindow();
  } else if (auto* log = tracer::Log(); log != nullptr && cupti::Recording()) {
    BeginForDevice(*log, op, torch.name(op));
  } else if (log != nullptr) {
    log->Begin(tracer::Intern(SpanKind::kOp, torch.name(op)));
  }
  return {};
}

void OnEnd(const RecordFunction* op, void* /*context*/) {
  if (torch.is_async(op)) return;
  nesting.depth = std::max(0, nesting.depth - 1);
  if (!follows_collector.load(std::memory_order_relaxed)) return;
  if (auto* log = tracer::Log()) log->End(tracer::Intern(SpanKind::kOp, torch.name(op)));
}

bool FindEntryPoints() {
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  return library != nullptr &&
         FindSymbol(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE",
                    torch.add_global_callback) &&
         FindSymbol(library, "_ZN2at15disableCallbackEm", torch.disable_callback) &&
         FindSymbol(library, "_ZN2at16reenableCallbackEm", torch.reenable_callback) &&
         FindSymbol(library, "_ZNK2at14RecordFunction4nameEv", torch.name) &&
         FindSymbol(library, "_ZNK2at14RecordFunction7isAsyncEv", torch.is_async) &&
         FindSymbol(library, "_ZN2at15sequence_number4peekEv", torch.next_sequence_number);
}

}  // namespace

bool Attach() {
  if (callback_handle != 0) return true;
  if (!FindEntryPoints()) return false;
  detail_on_name = tracer::Intern(SpanKind::kDetailOn, "Detail on");
  detail_off_name = tracer::Intern(SpanKind::kDetailOff, "Detail off");
  callback_handle = torch.add_global_callback({.start = OnStart, .end = OnEnd});
  torch.disable_callback(callback_handle);
  pthread_atfork(nullptr, nullptr, [] { follows_collector = false; });
  return true;
}

void SyncDetail() {
  follows_collector.store(callback_handle != 0, std::memory_order_relaxed);
  if (!WindowWanted()) {
    CloseWindow();
    return;
  }
  if (!enabled.exchange(true)) torch.reenable_callback(callback_handle);
  // Repeated, so that a reader who starts in the middle of a window knows of it.
  Announce(true);
}

}  // namespace stepscope::torch_ops

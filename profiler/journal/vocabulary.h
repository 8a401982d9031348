// What a span can mean and what can be said about it. The recorder, the journal, the Timeline and
// the XPlane files all use these words. Numbers and names are stored on disk: only ever append.
#pragma once

#include <array>
#include <cstdint>

namespace stepscope {

enum class SpanKind : uint8_t {
  kRange,     // Has a name but no meaning for attribution.
  kOp,        // A framework op, autograd's included.
  kForward,   // A call of an outermost module.
  kBackward,  // A run of the autograd engine.
  kOptimizerStep,
  kOptimizerSetup,  // An optimizer now exists, so optimizer steps can be expected.
  kStepMarker,      // The user's own "a step ends here".
  kLoaderStart,     // iter(loader)
  kLoaderNext,      // next(iterator)
  kLoaderShutdown,
  kWorkerStart,  // From a worker's creation until it asks for work.
  kFetch,        // Making one batch.
  kCollate,
  kPin,
  kHandOver,  // A worker queues a batch for the trainer.
  kCheckpoint,
  kCompile,
  kGc,
  kGilWait,
  kLockWait,   // Blocked on a lock, queue, event or future.
  kDetailOn,   // An instant: ops are being recorded.
  kDetailOff,  // An instant: they no longer are.
  kWarning,    // An instant whose name is a message for the user.
  kLost,       // The thread's records could not be written.
  kDeviceKernel,
  kDeviceCollective,
  kCopyToDevice,
  kCopyToHost,
  kCopyOnDevice,
};

inline constexpr auto kSpanKindNames = std::to_array<const char*>({
    "range",          "op",
    "forward",        "backward",
    "optimizer_step", "optimizer_setup",
    "step_marker",    "loader_start",
    "loader_next",    "loader_shutdown",
    "worker_start",   "fetch",
    "collate",        "pin",
    "hand_over",      "checkpoint",
    "compile",        "gc",
    "gil_wait",       "lock_wait",
    "detail_on",      "detail_off",
    "warning",        "lost",
    "device_kernel",  "device_collective",
    "copy_to_device", "copy_to_host",
    "copy_on_device",
});
static_assert(kSpanKindNames.size() == static_cast<size_t>(SpanKind::kCopyOnDevice) + 1);

enum class Attribute : uint8_t {
  kObject,    // Tells one optimizer, module or loader of a process from another.
  kProduces,  // Links this span to the later one that consumes the same value.
  kConsumes,
  kWaker,       // The thread that held what this one waited for.
  kCpuNs,       // Processor time that the thread used inside the span.
  kSamples,     // Samples in the batch.
  kWorkers,     // Worker processes of the loader.
  kDepth,       // Batches that the loader may have in flight.
  kPersistent,  // The loader keeps its workers between epochs.
  kGradOff,     // Gradients were off.
  kRaised,      // The call ended in an exception; for kLoaderNext, usually the epoch's end.
  kGeneration,  // Of a garbage collection.
  kClipped,     // The span reaches beyond its segment, or never ended.
  kSyncsRanks,  // A backward pass that, when it sleeps, waits for other ranks.
};

inline constexpr auto kAttributeNames = std::to_array<const char*>({
    "object",
    "produces",
    "consumes",
    "waker",
    "cpu_ns",
    "samples",
    "workers",
    "depth",
    "persistent",
    "grad_off",
    "raised",
    "generation",
    "clipped",
    "syncs_ranks",
});
static_assert(kAttributeNames.size() == static_cast<size_t>(Attribute::kSyncsRanks) + 1);

// An attribute and the low 56 bits of its value, in one word.
class AttributeWord {
 public:
  constexpr AttributeWord() = default;
  constexpr AttributeWord(Attribute key, uint64_t value)
      : bits_(value << 8 | static_cast<uint8_t>(key)) {}

  constexpr Attribute key() const { return static_cast<Attribute>(bits_ & 0xff); }
  constexpr uint64_t value() const { return bits_ >> 8; }
  bool operator==(const AttributeWord&) const = default;

 private:
  uint64_t bits_ = 0;
};

// What a thread was doing when it was sampled.
enum class ThreadState : uint8_t {
  kPython,  // Running or runnable, with the GIL.
  kNative,  // Running or runnable, without it.
  kSleeping,
  kDiskWait,  // In an uninterruptible sleep.
};

inline constexpr auto kThreadStateNames =
    std::to_array<const char*>({"python", "native", "sleeping", "disk_wait"});

}  // namespace stepscope

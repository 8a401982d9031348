// Built against NVIDIA's own headers as libcupti.so.13. Walking buffers and naming calls is left to
// the real library, whose path is in the variable REAL_CUPTI.
//
// FAKE_SUBSCRIBE_ERROR and FAKE_ENABLE_ERROR hold a result to fail with. FAKE_HANG hangs flushes.

#include "fake_cuda.h"

#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <utility>

namespace {

constexpr size_t kQueueDepth = 40;
constexpr uint32_t kStream = 7;

struct Buffer {
  uint8_t* bytes = nullptr;
  size_t size = 0;
  size_t used = 0;
  uint64_t finished_at = 0;
};

struct State {
  std::recursive_mutex mutex;
  bool subscribed = false;
  CUpti_TimestampCallbackFunc clock = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<CUpti_ActivityKind> kinds;
  std::set<CUpti_CallbackId> calls;
  std::deque<Buffer> buffers;
  std::deque<uint64_t> queued_ends;
  std::set<std::string> names;
  uint32_t correlation = 0;
  size_t dropped = 0;
  int windows = 0;
};
State& state = *new State;  // NOLINT(bugprone-throwing-static-initialization)

template <typename Function>
Function* Real(Function* /*ours*/, const char* name) {
  static void* library = dlopen(std::getenv("REAL_CUPTI"), RTLD_NOW | RTLD_DEEPBIND);
  return reinterpret_cast<Function*>(dlsym(library, name));
}

CUptiResult ResultFrom(const char* variable) {
  const char* text = std::getenv(variable);
  return static_cast<CUptiResult>(text != nullptr ? std::strtol(text, nullptr, 10) : 0);
}

void SleepUntil(uint64_t time) {
  for (uint64_t now = 0; (now = FakeNow()) < time;) {
    if (time - now > 300'000) usleep((time - now - 200'000) / 1000);
  }
}

template <typename Record>
void Emit(const Record& record, uint64_t finished_at) {
  if (state.buffers.empty() ||
      state.buffers.back().used + sizeof record > state.buffers.back().size) {
    Buffer fresh;
    size_t max_records = 0;
    state.request(&fresh.bytes, &fresh.size, &max_records);
    if (fresh.bytes == nullptr) {
      ++state.dropped;
      return;
    }
    fresh.size = std::min<size_t>(fresh.size, 16 << 10);  // So that some fill up.
    state.buffers.push_back(fresh);
  }
  Buffer& buffer = state.buffers.back();
  std::memcpy(buffer.bytes + std::exchange(buffer.used, buffer.used + sizeof record), &record,
              sizeof record);
  buffer.finished_at = std::max(buffer.finished_at, finished_at);
}

void EmitCall(CUpti_CallbackId call, uint64_t start, uint32_t correlation) {
  const std::scoped_lock lock(state.mutex);
  if (!state.calls.contains(call)) return;
  Emit(CUpti_ActivityAPI{CUPTI_ACTIVITY_KIND_RUNTIME, call, start, FakeNow(),
                         static_cast<uint32_t>(getpid()), static_cast<uint32_t>(gettid()),
                         correlation, 0},
       0);
}

template <typename Record>
Record Enqueue(Record work, int64_t length_ns) {
  if (state.queued_ends.size() == kQueueDepth) {
    SleepUntil(state.queued_ends.front());
    state.queued_ends.pop_front();
  }
  const std::scoped_lock lock(state.mutex);
  work.start =
      std::max(FakeNow() + 3000, state.queued_ends.empty() ? 0 : state.queued_ends.back() + 1000);
  work.end = state.queued_ends.emplace_back(work.start + length_ns);
  work.streamId = kStream;
  work.correlationId = ++state.correlation;
  if (state.kinds.contains(work.kind)) Emit(work, work.end);
  return work;
}

template <typename Record>
void Shift(CUpti_Activity* record, int64_t shift_ns) {
  reinterpret_cast<Record*>(record)->start += shift_ns;
  reinterpret_cast<Record*>(record)->end += shift_ns;
}

}  // namespace

void FakeInit() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  if (library == nullptr) return;
  if (reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))() != 1) std::abort();
  const std::scoped_lock lock(state.mutex);
  if (!state.kinds.contains(CUPTI_ACTIVITY_KIND_DEVICE) || std::getenv("FAKE_REPLAYS") != nullptr)
    return;
  CUpti_ActivityDevice5 device{.kind = CUPTI_ACTIVITY_KIND_DEVICE};
  device.name = "Simulated GPU";
  device.uuid.bytes[15] = 0x42;
  Emit(device, 0);
}

void FakeLaunch(const char* name, int64_t length_ns) {
  const uint64_t start = FakeNow();
  CUpti_ActivityKernel10 kernel{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
  kernel.name = state.names.insert(name).first->c_str();
  EmitCall(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, start,
           Enqueue(kernel, length_ns).correlationId);
}

void FakePageableCopy(uint64_t bytes, int64_t length_ns) {
  const uint64_t start = FakeNow();
  const CUpti_ActivityMemcpy6 copy =
      Enqueue(CUpti_ActivityMemcpy6{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                    .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                    .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
                                    .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                    .bytes = bytes},
              length_ns);
  SleepUntil(copy.end);
  EmitCall(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020, start, copy.correlationId);
}

void FakeSync() {
  const uint64_t start = FakeNow();
  if (!state.queued_ends.empty()) SleepUntil(state.queued_ends.back());
  EmitCall(CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020, start, ++state.correlation);
}

void FakeDrop(size_t records) {
  const std::scoped_lock lock(state.mutex);
  state.dropped += records;
}

void FakeReplay(const uint8_t* records, size_t size, int64_t shift_ns) {
  const std::scoped_lock lock(state.mutex);
  auto* bytes = static_cast<uint8_t*>(std::memcpy(std::malloc(size), records, size));
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(bytes, size, &record) == CUPTI_SUCCESS;) {
    const CUpti_ActivityKind kind = record->kind;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      Shift<CUpti_ActivityKernel10>(record, shift_ns);
    if (kind == CUPTI_ACTIVITY_KIND_MEMCPY) Shift<CUpti_ActivityMemcpy6>(record, shift_ns);
    if (kind == CUPTI_ACTIVITY_KIND_MEMSET) Shift<CUpti_ActivityMemset4>(record, shift_ns);
    if (kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER)
      Shift<CUpti_ActivityAPI>(record, shift_ns);
    if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION)
      Shift<CUpti_ActivitySynchronization2>(record, shift_ns);
    if (kind == CUPTI_ACTIVITY_KIND_OVERHEAD) Shift<CUpti_ActivityOverhead3>(record, shift_ns);
  }
  state.complete(nullptr, 0, bytes, size, size);
  std::free(bytes);
}

uint64_t FakeNow() {
  if (state.clock != nullptr) return state.clock();
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

bool FakeSubscribed() { return state.subscribed; }
int FakeWindows() { return state.windows; }
bool FakeTracing() {
  const std::scoped_lock lock(state.mutex);
  return state.kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) || !state.calls.empty();
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  return Real(cuptiGetResultString, __func__)(result, text);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t call, const char** name) {
  static const auto real = Real(cuptiGetCallbackName, __func__);
  return real(domain, call, name);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  static const auto real = Real(cuptiActivityGetNextRecord, __func__);
  return real(buffer, used, record);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*) {
  if (const CUptiResult error = ResultFrom("FAKE_SUBSCRIBE_ERROR")) return error;
  return std::exchange(state.subscribed, true) ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                                               : CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  state.subscribed = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  if (type != CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM) std::abort();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  if (!state.kinds.empty()) std::abort();
  state.clock = clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (const CUptiResult error = ResultFrom("FAKE_ENABLE_ERROR")) return error;
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL) std::abort();
  const std::scoped_lock lock(state.mutex);
  state.kinds.insert(kind);
  state.windows += kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::scoped_lock lock(state.mutex);
  state.kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId call, uint8_t on) {
  const std::scoped_lock lock(state.mutex);
  state.calls.erase(call);
  if (on != 0) state.calls.insert(call);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId, uint8_t) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  *dropped = std::exchange(state.dropped, 0);
  return CUPTI_SUCCESS;
}

// Only a forced flush delivers a buffer with unfinished work in it.
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  while (std::getenv("FAKE_HANG") != nullptr) pause();
  const std::scoped_lock lock(state.mutex);
  while (!state.buffers.empty() && (flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ||
                                    state.buffers.front().finished_at <= FakeNow())) {
    const Buffer buffer = state.buffers.front();
    state.buffers.pop_front();
    state.complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
  }
  return CUPTI_SUCCESS;
}

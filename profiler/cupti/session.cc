#include "profiler/cupti/session.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "profiler/cupti/buffer_pool.h"
#include "profiler/cupti/decoder.h"
#include "profiler/cupti/library.h"
#include "profiler/host/tracer.h"

namespace stepscope::cupti::session {
namespace {

using tracer::SteadyUnixNs;

constexpr Kind kWindowKinds[] = {Kind::kKernel, Kind::kCopy, Kind::kPeerCopy,
                                 Kind::kMemset, Kind::kSync, Kind::kOverhead};
constexpr int64_t kFlushIntervalNs = 100'000'000;
// A buffer that has been out this long is taken back by force, at the cost of its unfinished work.
constexpr int64_t kLongestLoanNs = 15'000'000'000;
constexpr int64_t kStillOpen = INT64_MAX;

Functions cupti;
constinit Calls calls;
constinit BufferPool pool;
void* subscriber;
bool failed;  // To open a window, since Start().
constinit std::atomic<bool> in_window = false;

// The latest window. Its records are all in the journal up to `settled_ns`.
int64_t settled_ns;
int64_t closed_ns;
int64_t next_flush_ns;

bool Settled() { return settled_ns >= closed_ns; }

void AddToJournal(SpanKind kind, int64_t begin_ns, int64_t end_ns,
                  journal::Attributes attributes = {}) {
  if (journal::ThreadLog* log = tracer::Log()) {
    log->AddActivity(tracer::Intern(kind, ""),
                     {begin_ns, end_ns, journal::kHost, journal::kNoThread}, attributes);
  }
}

void PublishPending() {
  journal::Store(tracer::LatestHeader().device_pending_since_ns, Settled() ? 0 : settled_ns);
}

void OnBufferRequest(uint8_t** buffer, size_t* size, size_t* max_records) {
  *buffer = pool.Lend(SteadyUnixNs());
  *size = *buffer != nullptr ? BufferPool::kBufferBytes : 0;
  *max_records = 0;
}

void OnBufferComplete(void* context, uint32_t stream, uint8_t* buffer, size_t /*size*/,
                      size_t used) {
  size_t dropped = 0;
  cupti.count_dropped(context, stream, &dropped);
  journal::ThreadLog* log = tracer::Log();
  const size_t timeless =
      log != nullptr && used > 0 ? DecodeBuffer(cupti, calls, {buffer, used}, *log) : 0;
  if (dropped + timeless > 0) {
    const int64_t now = SteadyUnixNs();
    const AttributeWord count(Attribute::kCount, dropped + timeless);
    // A record with no time costs only itself. Dropped ones may be any since the buffer went out.
    const int64_t lent_at = pool.LentAt(buffer);
    AddToJournal(SpanKind::kDeviceLost, dropped > 0 && lent_at != 0 ? lent_at : now, now,
                 {&count, 1});
  }
  pool.TakeBack(buffer);
}

// Returns the result for kernels. A lesser kind that fails costs only itself.
Result Switch(bool on) {
  const auto set = on ? cupti.enable : cupti.disable;
  const Result result = set(kWindowKinds[0]);
  if (on && result != Result::kSuccess) return result;
  for (const Kind kind : std::span(kWindowKinds).subspan(1)) set(kind);
  calls.Switch(cupti, on);
  in_window = on;
  return result;
}

Result Open() {
  const Result result = Switch(true);
  if (result != Result::kSuccess) return result;
  settled_ns = SteadyUnixNs();
  closed_ns = kStillOpen;
  PublishPending();
  return result;
}

void Close() {
  closed_ns = SteadyUnixNs();
  Switch(false);
}

// CUPTI by itself delivers only full buffers.
void Flush(bool forced) {
  const int64_t now = SteadyUnixNs();
  cupti.flush(forced ? kForcedFlush : 0);
  next_flush_ns = now + kFlushIntervalNs;
  // Work that was launched in a window may get its buffer after the window has closed.
  const int64_t earliest_lent = forced ? kStillOpen : pool.EarliestLent();
  if (closed_ns != kStillOpen && earliest_lent != kStillOpen) return;
  const int64_t until_ns = std::min({now, earliest_lent, closed_ns});
  if (until_ns > settled_ns)
    AddToJournal(SpanKind::kDeviceWindow, std::exchange(settled_ns, until_ns), until_ns);
  PublishPending();
}

const char* Explain(Result result) {
  if (result == Result::kOtherSubscriber) return "another profiler, such as Nsight, has CUPTI";
  if (result == Result::kNoPrivileges || result == Result::kNoPrivilegesInVm) {
    return "this user has no permission to profile the GPU. An administrator can give it by "
           "loading the driver with NVreg_RestrictProfilingToAdminUsers=0";
  }
  const char* name = nullptr;
  return cupti.get_result_string(result, &name) == Result::kSuccess ? name
                                                                    : "CUPTI failed to start";
}

}  // namespace

const char* Start(bool window_wanted) {
  failed = false;
  if (const char* failure = LoadLibrary(cupti)) return failure;
  if (!pool.Create()) return "there is no memory for CUPTI's buffers";
  // There is one subscriber at most, so this shows whether another profiler is here.
  Result result =
      cupti.subscribe(&subscriber, [](void*, Domain, uint32_t, const void*) {}, nullptr);
  if (result != Result::kSuccess) return Explain(result);
  calls.Choose(cupti);
  cupti.set_thread_id_type(kSystemThreadIds);
  // Unix time, as CUPTI's own clock is, so that a profiler which comes after us finds it as usual.
  result = cupti.register_clock([] { return static_cast<uint64_t>(SteadyUnixNs()); });
  if (result == Result::kSuccess)
    result = cupti.register_buffers(OnBufferRequest, OnBufferComplete);
  if (result == Result::kSuccess) cupti.enable(Kind::kDevice);
  if (result == Result::kSuccess && window_wanted) result = Open();
  if (result != Result::kSuccess) {
    cupti.unsubscribe(subscriber);
    return Explain(result);
  }
  // Until now the process had no device to keep busy.
  if (in_window)
    AddToJournal(SpanKind::kDeviceWindow, tracer::JobControl()->launched_unix_ns, settled_ns);
  return nullptr;
}

void Update(bool window_wanted) {
  if (in_window && !window_wanted) Close();
  const int64_t now = SteadyUnixNs();
  if (!Settled() && now >= next_flush_ns) Flush(now - settled_ns > kLongestLoanNs);
  if (!window_wanted || !Settled() || failed) return;
  const Result result = Open();
  failed = result != Result::kSuccess;
  if (failed) tracer::Warn("GPU activity is no longer recorded: %s.", Explain(result));
}

void Stop() {
  if (in_window) Close();
  cupti.disable(Kind::kDevice);
  Flush(true);
  cupti.unsubscribe(subscriber);
}

bool InWindow() { return in_window.load(std::memory_order_relaxed); }

}  // namespace stepscope::cupti::session

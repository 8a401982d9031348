#include "profiler/host/tracer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <utility>

#include "profiler/journal/control.h"

namespace stepscope::tracer {
namespace {

using internal::control;
using journal::ThreadLog;

enum class State : uint8_t { kOff, kUnopened, kOpening, kOpen };

constinit std::atomic<State> state = State::kOff;
constinit journal::JournalFile file;
journal::NameTable names;
char folder[PATH_MAX];
int32_t rank;
bool is_python;
pthread_key_t thread_exit_key;
[[gnu::tls_model("initial-exec")]] constinit thread_local uint32_t thread_id = 0;

// A forked child opens its journal only when it has something to say, as most go on to exec.
bool EnsureOpen() {
  State seen = state.load(std::memory_order_acquire);
  if (seen != State::kUnopened || !state.compare_exchange_strong(seen, State::kOpening)) {
    return seen == State::kOpen;
  }
  const int saved_errno = errno;
  const bool created = file.Create(folder, *control, rank, is_python);
  errno = saved_errno;
  state.store(created ? State::kOpen : State::kOff, std::memory_order_release);
  return created;
}

void FreeThreadLog() { munmap(std::exchange(internal::thread_log, nullptr), sizeof(ThreadLog)); }

void OnThreadExit(void* /*unused*/) {
  if (internal::thread_log == nullptr) return;
  internal::thread_log->Finish();
  FreeThreadLog();
}

// The chunks of the parent's other threads stay mapped here, but nothing points at them.
void OnForkInChild() {
  if (internal::thread_log != nullptr) {
    internal::thread_log->Abandon();
    FreeThreadLog();
  }
  thread_id = 0;
  if (state == State::kOpen) {
    rank = journal::Load(file.header().rank);
    file.Close();
  }
  state = State::kUnopened;
}

int32_t RankFromEnvironment() {
  const char* text = nullptr;
  for (const char* variable : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    if (text == nullptr) text = std::getenv(variable);
  }
  if (text == nullptr) return journal::kNoRank;
  char* end = nullptr;
  const long value = std::strtol(text, &end, 10);
  const bool valid = end != text && *end == '\0' && value >= 0 && value <= INT32_MAX;
  return valid ? static_cast<int32_t>(value) : journal::kNoRank;
}

[[gnu::constructor]] void Start() {
  const char* wanted_folder = std::getenv(journal::kFolderVariable);
  if (wanted_folder == nullptr) return;
  const int saved_errno = errno;
  std::snprintf(folder, sizeof folder, "%s", wanted_folder);
  control = journal::OpenControl(folder);
  if (control != nullptr && pthread_key_create(&thread_exit_key, OnThreadExit) == 0 &&
      pthread_atfork(nullptr, nullptr, OnForkInChild) == 0) {
    rank = RankFromEnvironment();
    is_python = dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr;
    dlerror();  // A failed lookup must not become the job's next error.
    state = State::kUnopened;
    EnsureOpen();
  }
  errno = saved_errno;
}

}  // namespace

namespace internal {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadLog* thread_log = nullptr;
constinit journal::Control* control = nullptr;

ThreadLog* StartThreadLog() {
  if (!EnsureOpen()) return nullptr;
  const int saved_errno = errno;
  void* memory =
      mmap(nullptr, sizeof(ThreadLog), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    journal::Store(file.header().loss_errno, errno);
    journal::FetchAdd(file.header().lost_records, 1);
  } else {
    thread_log = new (memory) ThreadLog(file, names);
    pthread_setspecific(thread_exit_key, memory);
  }
  errno = saved_errno;
  return thread_log;
}

}  // namespace internal

journal::FileHeader* Header() { return EnsureOpen() ? &file.header() : nullptr; }

const char* Folder() { return folder; }

journal::NameId Intern(SpanKind kind, std::string_view text) { return names.Intern(kind, text); }

journal::NameId InternUnbounded(SpanKind kind, std::string_view text) {
  return names.Intern(kind, names.half_full() ? "(too many names)" : text);
}

void Warn(const char* format, ...) {
  char message[journal::kMaxNameBytes];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (ThreadLog* log = Log()) log->Instant(Intern(SpanKind::kWarning, message));
}

int64_t SteadyUnixNs() { return journal::SteadyUnixNs(*control); }

bool DetailWanted() { return control != nullptr && journal::Load(control->detail_wanted) != 0; }

uint32_t ThreadId() {
  if (thread_id == 0) thread_id = gettid();
  return thread_id;
}

}  // namespace stepscope::tracer

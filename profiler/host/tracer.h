// The process-wide state of the recorder: one journal for the process, one log for each thread.
// It starts when the library is loaded, starts anew in a forked child, and does nothing at exit.
#pragma once

#include <cstdint>
#include <string_view>

#include "profiler/journal/thread_log.h"

namespace stepscope::tracer {
namespace internal {

// Initial-exec, because dynamic TLS may allocate.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local journal::ThreadLog* thread_log;
extern constinit journal::Control* control;
journal::ThreadLog* StartThreadLog();

}  // namespace internal

// The calling thread's log, or nullptr if the process is not being recorded.
inline journal::ThreadLog* Log() {
  journal::ThreadLog* log = internal::thread_log;
  return log != nullptr ? log : internal::StartThreadLog();
}

// The same, but it starts none.
inline journal::ThreadLog* StartedLog() { return internal::thread_log; }

// The header of this process's journal, or nullptr if it is not being recorded.
journal::FileHeader* Header();

// Of the job's journals.
const char* Folder();

journal::NameId Intern(SpanKind kind, std::string_view text);

// The same for a name of which there may be no end, such as "step 1234".
journal::NameId InternUnbounded(SpanKind kind, std::string_view text);

// Adds a sentence to the report's warnings.
[[gnu::format(printf, 1, 2)]] void Warn(const char* format, ...);

// Null if the process is not being recorded.
inline const journal::Control* JobControl() { return internal::control; }

// Only in a process that is being recorded.
int64_t SteadyUnixNs();

// Whether the collector has a detail window open.
bool DetailWanted();

// gettid(), without the system call. Safe in a signal handler.
uint32_t ThreadId();

}  // namespace stepscope::tracer

// What /proc tells of the job's processes and threads.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace stepscope {

struct SchedulerTimes {
  uint64_t run_ns = 0;
  uint64_t queued_ns = 0;
  uint64_t slices = 0;

  bool operator==(const SchedulerTimes&) const = default;
};

// Keeps one thread's files open, so that each reading is one system call.
class ThreadFiles {
 public:
  ThreadFiles(pid_t pid, pid_t tid);

  // 'R', 'S', 'D' and so on. Absent once the thread has ended.
  std::optional<char> State() const;
  // Absent on a kernel that does not keep them.
  std::optional<SchedulerTimes> Times() const;

 private:
  Descriptor stat_;
  Descriptor schedstat_;
};

class MemoryFile {
 public:
  explicit MemoryFile(pid_t pid);
  // Zero once the process has ended.
  uint32_t ResidentPages() const;

 private:
  Descriptor statm_;
};

// `pid` and all below it.
std::vector<pid_t> ProcessTree(pid_t pid);

// False if that cannot be told.
bool LacksLibrary(pid_t pid, const std::string& file_name);

std::string CommandLine(pid_t pid);

}  // namespace stepscope

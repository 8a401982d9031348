#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "convert/journal/journal_folder.h"
#include "profiler/journal/journal_file.h"

namespace stepscope {

// A thread of the launcher that samples all recorded processes of a job and notes their ends. It
// writes to the launcher's own journal, so its samples outlive it like any other record. It lives
// here because Yama lets only an ancestor read a process.
class Sampler {
 public:
  struct Options {
    pid_t job = 0;
    // Detail windows are short, and need more samples to show what each line of code does.
    bool faster_in_detail = false;
  };

  Sampler(JournalFolder journals, journal::JournalFile& own_journal, Options options);
  ~Sampler();

  // Records how the job ended, and stops.
  void Finish(int wait_status);

 private:
  class Loop;

  // Returns the job's wait status once there is one.
  std::optional<int> Sleep(std::chrono::nanoseconds duration);

  std::mutex mutex_;
  std::condition_variable finished_;
  std::optional<int> wait_status_;
  std::thread thread_;
};

}  // namespace stepscope

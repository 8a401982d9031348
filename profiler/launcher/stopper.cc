#include "profiler/launcher/stopper.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "profiler/journal/clock.h"
#include "profiler/sampler/proc.h"

namespace stepscope {
namespace {

constexpr int kEscalation[] = {SIGINT, SIGTERM, SIGKILL};
// Time for the job to save its state.
constexpr Nanos kGrace = 30 * kSecond;
constexpr int kShellSignalOffset = 128;

// A shell starts background jobs with SIGINT ignored.
bool Ignores(pid_t pid, int signal) {
  constexpr absl::string_view kField = "SigIgn:";
  const std::string status = ReadFile(absl::StrCat("/proc/", pid, "/status")).value_or("");
  const size_t field = status.find(kField.data());
  if (field == std::string::npos) return false;
  return (std::strtoull(&status[field + kField.size()], nullptr, 16) >> (signal - 1) & 1) != 0;
}

}  // namespace

void Stopper::Insist(pid_t job, pid_t trainer) {
  const Nanos now = journal::ReadClockNs(CLOCK_MONOTONIC);
  if (now < next_signal_at_ || sent_.size() == std::size(kEscalation)) return;
  const int signal = kEscalation[sent_.size()];
  sent_.insert(signal);
  // A shell script passes no signal on, so the trainer gets its own. Its pid comes from a journal,
  // and counts only while it is the job's descendant.
  const std::vector<pid_t> tree = ProcessTree(job);
  if (std::ranges::find(tree, trainer) == tree.end()) trainer = job;
  next_signal_at_ = Ignores(trainer, signal) ? now : now + kGrace;
  kill(job, signal);
  if (trainer != job) kill(trainer, signal);
}

bool Stopper::Caused(int wait_status) const {
  return sent_.contains(WIFSIGNALED(wait_status) ? WTERMSIG(wait_status)
                                                 : WEXITSTATUS(wait_status) - kShellSignalOffset);
}

}  // namespace stepscope

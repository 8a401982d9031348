#include "profiler/launcher/launcher.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <optional>

#include "profiler/journal/clock.h"
#include "profiler/launcher/job.h"
#include "profiler/launcher/signal_witness.h"
#include "profiler/launcher/stopper.h"
#include "profiler/sampler/proc.h"
#include "profiler/sampler/sampler.h"

namespace stepscope {
namespace {

constexpr timespec kStopPoll{.tv_nsec = 10 * kMillisecond};
// Someone who presses Ctrl-C twice still wants the summary.
constexpr Nanos kUninterruptibleFinish = 3 * kSecond;

sigset_t AwaitedSignals() {
  sigset_t signals = ForwardedSignals();
  sigaddset(&signals, SIGCHLD);
  return signals;
}

// Returns the mask that the job should start with.
sigset_t BlockSignals() {
  sigset_t blocked = AwaitedSignals();
  // A closed pipe or a file size limit must be an error for us, not the end.
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  sigset_t original;
  sigprocmask(SIG_BLOCK, &blocked, &original);
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, there are no exit statuses.
  return original;
}

// The launcher writes a byte when the job is over. If it is killed instead, the job goes on, and so
// does the collector.
[[noreturn]] void RunCollector(const Launch& launch, journal::Control& control, pid_t job,
                               const Descriptor& end_notice) {
  YieldToJob();
  const ThreadFiles job_files(job, job);
  pollfd awaited[] = {{end_notice.get(), POLLIN, 0}, {-1, POLLIN, 0}};
  pollfd& notice = awaited[0];
  const auto wait_for_end = [&](Nanos timeout, int calls) {
    awaited[1].fd = calls;
    if (poll(awaited, std::size(awaited), static_cast<int>(timeout / kMillisecond)) > 0 &&
        notice.revents != 0) {
      if ((notice.revents & POLLIN) != 0) return true;
      notice.fd = -1;
    }
    return notice.fd < 0 && !job_files.State();
  };
  _exit(launch.collect(control, wait_for_end) ? EXIT_SUCCESS : EXIT_FAILURE);
}

class Supervisor {
 public:
  Supervisor(journal::Control& control, SignalWitness& witness, pid_t job, pid_t collector)
      : control_(control), witness_(witness), job_(job), collector_(collector) {
    if (collector < 0) NoteCollectorEnd(EXIT_FAILURE);
  }

  int AwaitJob(bool may_be_stopped, std::function<void()> on_collector_lost) {
    const sigset_t awaited = AwaitedSignals();
    while (true) {
      Reap();
      const auto trainer = static_cast<pid_t>(journal::Load(control_.stop_pid));
      const bool stopping = trainer != 0 && stopper_.Insist(job_, trainer);
      if (job_status_ && !stopping) return *job_status_;
      if (collector_status_ && on_collector_lost) std::exchange(on_collector_lost, nullptr)();
      siginfo_t signal{};
      if (sigtimedwait(&awaited, &signal, may_be_stopped ? &kStopPoll : nullptr) > 0 &&
          signal.si_signo != SIGCHLD && !job_status_ && !witness_.AlsoSaw(signal)) {
        kill(job_, signal.si_signo);
      }
    }
  }

  bool AwaitCollector() {
    const sigset_t awaited = AwaitedSignals();
    const Nanos interruptible_at = journal::ReadClockNs(CLOCK_MONOTONIC) + kUninterruptibleFinish;
    for (Reap(); !collector_status_; Reap()) {
      const int signal = sigwaitinfo(&awaited, nullptr);
      if ((signal == SIGINT || signal == SIGTERM) &&
          journal::ReadClockNs(CLOCK_MONOTONIC) > interruptible_at) {
        kill(collector_, SIGKILL);
      }
    }
    return collector_status_ == 0;
  }

  const Stopper& stopper() const { return stopper_; }

 private:
  // As a subreaper we also get the job's orphans.
  void Reap() {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid == job_ && !job_status_) job_status_ = status;
      if (pid == collector_ && !collector_status_) NoteCollectorEnd(status);
    }
  }

  // With nobody to close a detail window, the job would pay for one to its end.
  void NoteCollectorEnd(int status) {
    collector_status_ = status;
    journal::Store(control_.detail_wanted, 0);
  }

  journal::Control& control_;
  SignalWitness& witness_;
  const pid_t job_;
  const pid_t collector_;
  Stopper stopper_;
  std::optional<int> job_status_;
  std::optional<int> collector_status_;
};

}  // namespace

absl::StatusOr<Outcome> RunJob(Launch launch) {
  ASSIGN_OR_RETURN(installation, Installation::Find());
  journal::JournalFile own_journal;
  ASSIGN_OR_RETURN(control, StartJournals(launch.journals, own_journal));
  launch.prepare(*control);
  ASSIGN_OR_RETURN(journals, JournalFolder::Open(launch.journals));
  ASSIGN_OR_RETURN(end_notice, MakePipe());

  const sigset_t job_mask = BlockSignals();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  SignalWitness witness;
  ASSIGN_OR_RETURN(job, StartJob(launch.command, installation, launch.journals, job_mask));
  const pid_t collector = fork();
  if (collector == 0) {
    end_notice.write_end = Descriptor();
    RunCollector(launch, *control, job, end_notice.read_end);
  }

  launch.collect = nullptr;
  Sampler sampler(std::move(journals), *control, own_journal, {job, launch.detail_in_windows});
  Supervisor supervisor(*control, witness, job, collector);
  Outcome outcome{.wait_status =
                      supervisor.AwaitJob(launch.may_be_stopped, launch.on_collector_lost)};
  outcome.stopped_by_us = supervisor.stopper().Caused(outcome.wait_status);
  sampler.Finish(outcome.wait_status);
  outcome.collected = write(end_notice.write_end.get(), "", 1) == 1 && supervisor.AwaitCollector();
  return outcome;
}

void YieldToJob() {
  constexpr int kNiceness = 5;
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kNiceness);
}

void ExitLike(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    prctl(PR_SET_DUMPABLE, 0);  // Our core would replace the job's.
    std::signal(signal, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    std::raise(signal);
    _exit(128 + signal);  // Process 1 of a container cannot be killed from inside.
  }
  _exit(WEXITSTATUS(wait_status));
}

}  // namespace stepscope

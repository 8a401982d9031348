#include "cli/job_summary.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "absl/strings/str_cat.h"
#include "cli/report_command.h"
#include "convert/recording/jobs.h"
#include "convert/recording/load.h"

namespace stepscope {
namespace {

using namespace std::chrono_literals;

// The job's exit waits for this too. Launchers that have not shown up may write elsewhere.
constexpr auto kPatienceForUnfinished = 10s;
constexpr auto kPatienceForAbsent = 2s;
constexpr auto kLookPeriod = 100ms;

void AwaitOtherLaunchers(const RunFolder& run, int world_size) {
  const auto began = std::chrono::steady_clock::now();
  while (true) {
    const absl::StatusOr<Job> job = ChooseJob(run.root(), ListJobs(run.root()), run.name());
    if (!job.ok()) return;
    int ranks = 0;
    for (const proto::Membership& member : job->members) ranks += member.ranks_size();
    const auto patience = !std::ranges::all_of(job->members, &proto::Membership::ended)
                              ? kPatienceForUnfinished
                          : ranks < world_size ? kPatienceForAbsent
                                               : 0s;
    if (std::chrono::steady_clock::now() - began >= patience) return;
    std::this_thread::sleep_for(kLookPeriod);
  }
}

}  // namespace

void ShowJob(const RunFolder& run, RunSummary own, const std::string& recording) {
  if (const int world_size = WorldSize(own.ranks); world_size > std::ssize(own.ranks)) {
    if (own.ranks[0].segment().rank() != 0) return;
    AwaitOtherLaunchers(run, world_size);
    absl::StatusOr<RunSummary> whole = Load({{run.root()}}, run.name());
    if (whole.ok())
      own = *std::move(whole);
    else
      own.warnings.push_back(
          absl::StrCat("The other ranks were not read: ", whole.status().message(), "."));
  }
  WriteAll(STDERR_FILENO, "\n");
  ShowRun(STDERR_FILENO, std::move(own), recording);
}

}  // namespace stepscope

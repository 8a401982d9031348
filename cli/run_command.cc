#include "cli/run_command.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/terminal.h"
#include "profiler/launcher/job.h"
#include "profiler/launcher/launcher.h"

namespace stepscope {
namespace {

// As env and timeout have them.
constexpr int kCannotRecord = 125;
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

int Fail(const absl::Status& status) {
  Say(status.message());
  if (absl::IsNotFound(status)) return kNotFound;
  return absl::IsPermissionDenied(status) ? kCannotExecute : kCannotRecord;
}

// The processors that we may run on, or fewer if a container has a quota.
int UsableCores() {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
  const std::pair<std::string, std::string> limit =
      absl::StrSplit(ReadFile("/sys/fs/cgroup/cpu.max").value_or(""), ' ');
  if (double quota = 0, period = 0; absl::SimpleAtod(limit.first, &quota) &&
                                    absl::SimpleAtod(limit.second, &period) && period > 0) {
    cores = std::min(cores, static_cast<int>(std::ceil(quota / period)));
  }
  return cores;
}

std::string Literally(absl::string_view path) {
  return absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"[", "\\["}, {"*", "\\*"}, {"?", "\\?"}});
}

// To match absolute paths. One with no slash is for names in any folder.
std::string WholeGlob(absl::string_view glob, absl::string_view here) {
  std::string whole(glob);
  if (!absl::StrContains(glob, '/')) {
    whole.insert(0, "*/");
  } else if (glob[0] != '*' && glob[0] != '/') {
    whole = absl::StrCat(Literally(here), "/", glob);
  }
  whole = Path(whole).lexically_normal();
  return ValidUtf8(absl::StripSuffix(whole, "/"));
}

void AddGlobs(const std::vector<std::string>& globs,
              google::protobuf::RepeatedPtrField<std::string>& whole) {
  std::error_code ignored;
  const std::string here = std::filesystem::current_path(ignored);
  // The shell's name for the working directory may hold links, which the job's relative paths lose.
  const char* spelled = getenv("PWD");
  const bool has_alias =
      spelled != nullptr && spelled != here && std::filesystem::equivalent(spelled, here, ignored);
  for (const std::string& glob : globs) {
    whole.Add(WholeGlob(glob, here));
    if (absl::string_view rest = glob;
        has_alias && absl::ConsumePrefix(&rest, absl::StrCat(spelled, "/")))
      whole.Add(WholeGlob(absl::StrCat("./", rest), here));
  }
}

proto::Manifest DescribeRun(const RunOptions& options) {
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, sizeof host - 1);
  proto::Manifest manifest;
  manifest.set_format_version(kRecordingVersion);
  manifest.set_stepscope_version(kVersion);
  for (const std::string& word : options.command) manifest.add_command(ValidUtf8(word));
  AddGlobs(options.include, *manifest.mutable_include());
  AddGlobs(options.exclude, *manifest.mutable_exclude());
  manifest.set_host(ValidUtf8(host));
  manifest.set_cores(UsableCores());
  manifest.set_started_unix_s(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  return manifest;
}

// How to see this run again, ready to be pasted into a shell.
std::string ReportCommandFor(const RunOptions& options, const RunFolder& run) {
  std::string path = options.output[0] == '-' ? "./" + options.output : options.output;
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::strchr("/._-", c) != nullptr;
  };
  if (!std::ranges::all_of(path, is_plain)) {
    path = absl::StrCat("'", absl::StrReplaceAll(path, {{"'", "'\\''"}}), "'");
  }
  return absl::StrCat("stepscope report ", path, " --run ", run.name());
}

bool CollectAndPrint(const RunOptions& options, const RunFolder& run, journal::Control& control,
                     WaitForEnd wait_for_end) {
  auto summary = Collect(run, control, options.collector, wait_for_end);
  if (!summary.ok()) {
    Say(summary.status().message());
    return false;
  }
  const std::string page = RenderText(BuildReport(*std::move(summary)), StyleFor(STDERR_FILENO));
  WriteAll(STDERR_FILENO, absl::StrCat("\n", page, "\n"));
  Say(absl::StrCat("to see this again: ", ReportCommandFor(options, run)));
  return true;
}

}  // namespace

int RunCommand(const RunOptions& options) {
  if (const absl::Status status = CheckCommand(options.command[0]); !status.ok())
    return Fail(status);
  const auto run = RunFolder::Create(options.output, DescribeRun(options));
  if (!run.ok()) return Fail(run.status());

  const DetailMode detail = options.collector.detail;
  const auto outcome = RunJob({
      .command = options.command,
      .journals = run->journals(),
      .detail_from_start = detail != DetailMode::kOff,
      .detail_in_windows = detail == DetailMode::kAuto,
      .may_be_stopped = options.collector.stop_after_steps > 0,
      .collect =
          [&](journal::Control& control, WaitForEnd wait_for_end) {
            return CollectAndPrint(options, *run, control, wait_for_end);
          },
  });
  if (!outcome.ok()) {
    run->Remove();
    return Fail(outcome.status());
  }
  if (!outcome->collected) {
    Say(absl::StrCat("the collector did not finish, but what was recorded is on disk: ",
                     ReportCommandFor(options, *run)));
  }
  ExitLike(outcome->stopped_by_us ? 0 : outcome->wait_status);
}

}  // namespace stepscope

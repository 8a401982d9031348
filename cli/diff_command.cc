#include "cli/diff_command.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "cli/flags.h"
#include "cli/progress_line.h"
#include "cli/terminal.h"
#include "convert/compare/compare.h"
#include "convert/compare/render_diff.h"
#include "convert/recording/inputs.h"
#include "convert/recording/jobs.h"
#include "convert/recording/load.h"
#include "web/standalone.h"

namespace stepscope {
namespace {

constexpr int kSlower = 1;
constexpr int kCannotCompare = 2;

// `age` is 1 for the earlier side and 0 for the later.
absl::StatusOr<RunSummary> LoadSide(const std::vector<Path>& paths, size_t age) {
  if (paths.size() == 2) {
    const Path& path = paths[1 - age];
    const bool names_run = !path.empty() && !Exists(path) &&
                           ChooseJob(kDefaultRecording, ListJobs(kDefaultRecording), path).ok();
    return names_run ? Load({{Path(kDefaultRecording)}}, path) : Load({{path}});
  }
  const std::vector<Job> jobs = ListJobs(paths[0]);
  if (jobs.size() < 2) {
    return absl::InvalidArgumentError(absl::StrCat(
        paths[0].string(), " is not a recording with two runs; name the two things to compare"));
  }
  return Load({{paths[0]}}, jobs[jobs.size() - 1 - age].name());
}

absl::StatusOr<Diff> CompareSides(const std::vector<Path>& paths) {
  if (paths.size() > 2) return absl::InvalidArgumentError("diff compares two runs at a time");
  ASSIGN_OR_RETURN(before, LoadSide(paths, 1));
  ASSIGN_OR_RETURN(after, LoadSide(paths, 0));
  return Compare(std::move(before), std::move(after));
}

absl::StatusOr<Diff> PrintDiff(const DiffOptions& options) {
  ASSIGN_OR_RETURN(diff, WithProgress([&] { return WithInputs(options.paths, CompareSides); }));
  if (!WriteAll(STDOUT_FILENO,
                options.json ? RenderJson(diff) : RenderText(diff, StyleFor(STDOUT_FILENO))))
    return FileError("write", "the comparison", errno);
  if (!options.html.empty()) {
    view::Snapshot snapshot;
    *snapshot.mutable_diff() = diff;
    RETURN_IF_ERROR(WritePage(snapshot, options.html));
  }
  return diff;
}

}  // namespace

int DiffCommand(const DiffOptions& options) {
  const absl::StatusOr<Diff> diff = PrintDiff(options);
  if (!diff.ok()) {
    Say(diff.status().message());
    return kCannotCompare;
  }
  if (!options.fail_above) return EXIT_SUCCESS;
  if (!IsOfGoodRuns(*diff)) {
    Say("a run has failed or has no steps, so --fail-above cannot judge it");
    return kCannotCompare;
  }
  if (!IsSlowerBy(*diff, *options.fail_above)) return EXIT_SUCCESS;
  Say(absl::StrCat("a step is slower by more than ", 100 * *options.fail_above, "%"));
  return kSlower;
}

}  // namespace stepscope

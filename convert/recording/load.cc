#include "convert/recording/load.h"

#include <algorithm>
#include <cerrno>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "convert/recording/layout.h"
#include "convert/recording/run_merger.h"
#include "convert/recording/segmenter.h"
#include "convert/summary/summarize.h"
#include "convert/xplane/xplane_reader.h"

namespace stepscope {
namespace {

// Enough for DIR/plugins/profile/<run>/.
constexpr int kMaxFolderDepth = 4;

absl::Status Refuse(const Path& path, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(path.string(), cause));
}

absl::StatusOr<proto::Summary> SummarizeFile(const Path& path) {
  ASSIGN_OR_RETURN(timeline, ReadXPlane(path));
  return Summarize(timeline, FindSchedule(timeline));
}

absl::Status MergeStoredSummary(const Path& path, RunMerger& merger) {
  ASSIGN_OR_RETURN(bytes, ReadFile(path));
  proto::Summary summary;
  if (!summary.ParseFromString(bytes) || !summary.complete()) return Refuse(path, " is damaged");
  return merger.Add(std::move(summary));
}

// A summary is only a cache: if it is missing or damaged, it is made again from its segment.
absl::Status MergeSegment(const RunFolder::SegmentFiles& files, RunMerger& merger) {
  absl::Status stored = MergeStoredSummary(files.summary, merger);
  if (stored.ok() || !Exists(files.xplane)) return stored;
  ASSIGN_OR_RETURN(summary, SummarizeFile(files.xplane));
  return merger.Add(std::move(summary));
}

absl::Status MergeJournals(const RunFolder& run, RunMerger& merger) {
  ASSIGN_OR_RETURN(journals, JournalFolder::Open(run.journals()));
  Segmenter segmenter(run, std::move(journals), {});
  for (const proto::Segment& segment : merger.LatestSegments()) segmenter.ResumeAfter(segment);
  segmenter.assembler().Drain();
  absl::Status status;
  segmenter.CutRest([&](FinishedSegment& segment) {
    status.Update(merger.Add(std::move(segment.summary)));
    merger.Warn(
        "The end of this run was read straight from its journals: the job is still "
        "running, or its collector was stopped.");
  });
  return status;
}

absl::StatusOr<RunSummary> LoadRun(const Path& folder) {
  ASSIGN_OR_RETURN(run, RunFolder::Open(folder));
  RunMerger merger;
  absl::Status first_error;
  const auto tolerate = [&](const absl::Status& status) {
    if (!status.ok())
      merger.Warn(absl::StrCat("Part of the run was skipped: ", status.message(), "."));
    first_error.Update(status);
  };
  for (const RunFolder::SegmentFiles& files : run.Segments()) tolerate(MergeSegment(files, merger));
  if (Exists(run.journals())) tolerate(MergeJournals(run, merger));
  if (!merger.empty()) return merger.Finish(run.manifest());
  return first_error.ok() ? Refuse(folder, " holds no segments and no journals") : first_error;
}

absl::StatusOr<Path> ChooseRun(const Path& root, const std::vector<Path>& runs,
                               const std::string& name) {
  if (name.empty()) return runs.back();
  const auto found = std::ranges::find(runs, Path(name), &Path::filename);
  if (found != runs.end()) return *found;
  const auto append_name = [](std::string* out, const Path& run) { *out += run.filename(); };
  return Refuse(root, absl::StrCat(" has no run called ", name, "; it has ",
                                   absl::StrJoin(runs, ", ", append_name)));
}

void FindXPlanes(const Path& folder, int depth, std::vector<Path>& files) {
  for (const Path& path : ListFolder(folder)) {
    const std::string name = path.filename();
    if (name[0] == '.') continue;
    if (!IsFolder(path)) {
      if (absl::EndsWith(name, kXPlaneSuffix)) files.push_back(path);
    } else if (depth < kMaxFolderDepth) {
      FindXPlanes(path, depth + 1, files);
    }
  }
}

absl::StatusOr<RunSummary> LoadFiles(const std::vector<Path>& files, std::string run) {
  std::vector<std::pair<proto::Summary, Path>> summaries;
  for (const Path& file : files) {
    ASSIGN_OR_RETURN(summary, SummarizeFile(file));
    summaries.emplace_back(std::move(summary), file);
  }
  std::ranges::stable_sort(
      summaries, {}, [](const auto& entry) { return entry.first.segment().window().begin_ns(); });
  if (run.empty()) run = summaries.back().first.segment().run();
  RunMerger merger;
  for (auto& [summary, file] : summaries) {
    if (summary.segment().run() != run) {
      merger.Warn(absl::StrCat("The files of run ", summary.segment().run(),
                               " were left out; --run chooses the run."));
    } else if (const absl::Status status = merger.Add(std::move(summary)); !status.ok()) {
      return Refuse(file, absl::StrCat(": ", status.message()));
    }
  }
  if (merger.empty()) return Refuse(files.front(), absl::StrCat(" is not part of run ", run));
  return merger.Finish({});
}

// Separate recordings are the ranks of one job.
absl::Status AddRanks(RunSummary part, const Path& source, RunSummary& whole) {
  if (whole.ranks.empty()) whole.run = part.run;
  const auto rank_of = [](const proto::Summary& summary) { return summary.segment().rank(); };
  for (proto::Summary& added : part.ranks) {
    const auto place = std::ranges::lower_bound(whole.ranks, rank_of(added), {}, rank_of);
    if (place != whole.ranks.end() && rank_of(*place) == rank_of(added)) {
      return Refuse(source, absl::StrCat(" has rank ", rank_of(added), ", and so has an earlier ",
                                         "path; report on separate runs one at a time"));
    }
    whole.ranks.insert(place, std::move(added));
  }
  whole.warnings.insert(whole.warnings.end(), part.warnings.begin(), part.warnings.end());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RunSummary> Load(std::span<const Path> paths, const std::string& run) {
  RunSummary whole;
  std::vector<Path> files;
  for (const Path& path : paths) {
    if (!Exists(path)) return FileError("open", path, errno);
    const std::vector<Path> runs =
        RunFolder::IsRun(path) ? std::vector{path} : RunFolder::List(path);
    if (!runs.empty()) {
      ASSIGN_OR_RETURN(folder, ChooseRun(path, runs, run));
      ASSIGN_OR_RETURN(part, LoadRun(folder));
      for (const Path& other : runs) {
        if (other != folder) part.run.add_other_runs(ValidUtf8(other.filename().string()));
      }
      RETURN_IF_ERROR(AddRanks(std::move(part), path, whole));
    } else if (IsFolder(path)) {
      const size_t before = files.size();
      FindXPlanes(path, 0, files);
      if (files.size() == before) return Refuse(path, " holds no recording and no .xplane.pb file");
    } else {
      files.push_back(path);
    }
  }
  if (!files.empty()) {
    ASSIGN_OR_RETURN(part, LoadFiles(files, run));
    RETURN_IF_ERROR(AddRanks(std::move(part), files.front(), whole));
  }
  return whole;
}

}  // namespace stepscope

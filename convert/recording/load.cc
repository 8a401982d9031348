#include "convert/recording/load.h"

#include <algorithm>
#include <cerrno>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "convert/recording/layout.h"
#include "convert/recording/run_merger.h"
#include "convert/recording/segmenter.h"
#include "convert/recording/trace_files.h"
#include "convert/summary/summarize.h"
#include "convert/xplane/xplane_reader.h"

namespace stepscope {
namespace {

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

struct FileSummary {
  proto::Summary summary;
  Path file;
};

uint32_t TrainerOf(const proto::Summary& summary) {
  const auto& processes = summary.segment().processes();
  const auto trainer = std::ranges::find_if(processes, &proto::Process::steps);
  return trainer != processes.end() ? trainer->pid() : 0;
}

// A profiler writes a trace for each of its cycles, and those of one trainer become its segments.
// Where several trainers have one rank, the latest counts.
void NumberImported(std::vector<FileSummary>& files, RunMerger& merger) {
  std::map<int, uint32_t> trainers;
  for (const auto& [summary, file] : files) {
    if (!summary.segment().imported_from().empty())
      trainers[summary.segment().rank()] = TrainerOf(summary);
  }
  std::map<int, std::pair<int, Nanos>> next;  // For each rank, a number and the earliest begin.
  std::vector<FileSummary> kept;
  for (FileSummary& entry : files) {
    proto::Segment& segment = *entry.summary.mutable_segment();
    if (!segment.imported_from().empty()) {
      auto& [number, earliest] = next[segment.rank()];
      const bool repeats = segment.window().begin_ns() < earliest;
      if (repeats || TrainerOf(entry.summary) != trainers[segment.rank()]) {
        merger.Warn(absl::StrCat(
            entry.file.string(), " was left out: ",
            repeats ? "another trace covers the same time" : "a later trace is of another process",
            ", with the same rank. Report on it by itself."));
        continue;
      }
      segment.set_number(number++);
      earliest = segment.window().begin_ns() + 1;
    }
    kept.push_back(std::move(entry));
  }
  files = std::move(kept);
}

absl::StatusOr<RunSummary> MergeFiles(std::vector<FileSummary> files, std::string run) {
  std::ranges::stable_sort(files, {}, [](const FileSummary& entry) {
    return entry.summary.segment().window().begin_ns();
  });
  RunMerger merger;
  NumberImported(files, merger);
  if (run.empty()) run = files.back().summary.segment().run();
  for (auto& [summary, file] : files) {
    if (summary.segment().run() != run) {
      merger.Warn(absl::StrCat("The files of run ", summary.segment().run(),
                               " were left out; --run chooses the run."));
    } else if (const absl::Status status = merger.Add(std::move(summary)); !status.ok()) {
      return Refuse(file, absl::StrCat(": ", status.message()));
    }
  }
  if (merger.empty()) return Refuse(files.front().file, absl::StrCat(" is not part of run ", run));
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
  std::vector<FileSummary> files;
  for (const Path& path : paths) {
    if (!Exists(path)) return FileError("open", path, errno);
    const std::vector<Path> runs = RunFolder::List(path);
    if (!runs.empty()) {
      ASSIGN_OR_RETURN(folder, RunFolder::Choose(path, runs, run));
      ASSIGN_OR_RETURN(part, LoadRun(folder));
      for (const Path& other : runs) {
        if (other != folder) part.run.add_other_runs(ValidUtf8(other.filename().string()));
      }
      RETURN_IF_ERROR(AddRanks(std::move(part), path, whole));
    } else {
      RETURN_IF_ERROR(ReadTraces(path, [&](const Timeline& timeline, const Path& file) {
        files.push_back({Summarize(timeline, FindSchedule(timeline)), file});
        return absl::OkStatus();
      }));
    }
  }
  if (!files.empty()) {
    const Path first = files.front().file;
    ASSIGN_OR_RETURN(part, MergeFiles(std::move(files), run));
    RETURN_IF_ERROR(AddRanks(std::move(part), first, whole));
  }
  return whole;
}

}  // namespace stepscope

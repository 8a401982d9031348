#include "convert/recording/load.h"

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "convert/recording/layout.h"
#include "convert/recording/narrow.h"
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

// Merges a run's segments and, if there is an index, notes where they are.
class Gatherer : public RunMerger {
 public:
  Gatherer(const RunSummary& whole, SegmentIndex* index) : RunMerger(whole.io), index_(index) {}

  SegmentIndex* index() const { return index_; }

  absl::Status Gather(proto::Summary summary, const RunFolder::SegmentFiles& files,
                      std::shared_ptr<const Timeline> timeline = nullptr) {
    if (index_ == nullptr) return Add(std::move(summary));
    IndexedSegment segment(summary);
    segment.summary_file = files.summary;
    segment.trace_file = files.xplane;
    segment.kept_timeline = std::move(timeline);
    if (files.summary.empty()) segment.kept_summary = std::make_shared<proto::Summary>(summary);
    RETURN_IF_ERROR(Add(std::move(summary)));
    index_->Add(std::move(segment));
    return absl::OkStatus();
  }

 private:
  SegmentIndex* index_;
};

// A summary is only a cache: if it is missing or damaged, it is made again from its segment.
absl::Status MergeSegment(const RunFolder::SegmentFiles& files, Gatherer& merger) {
  absl::StatusOr<proto::Summary> summary = ReadStoredSummary(files.summary);
  absl::Status stored = summary.ok() ? merger.Gather(*std::move(summary), files) : summary.status();
  if (stored.ok() || !Exists(files.xplane)) return stored;
  ASSIGN_OR_RETURN(timeline, ReadXPlane(files.xplane));
  return merger.Gather(Summarize(timeline, FindSchedule(timeline)), {.xplane = files.xplane});
}

absl::Status MergeJournals(const RunFolder& run, Gatherer& merger) {
  ASSIGN_OR_RETURN(journals, JournalFolder::Open(run.journals()));
  if (merger.index() != nullptr) merger.index()->set_unfinished();
  Segmenter segmenter(run, std::move(journals), {});
  for (const proto::Segment& segment : merger.LatestSegments()) segmenter.ResumeAfter(segment);
  absl::Status status;
  segmenter.CutRest([&](FinishedSegment& segment) {
    status.Update(merger.Gather(std::move(segment.summary), {},
                                std::make_shared<Timeline>(std::move(segment.timeline))));
    merger.Warn(
        "The end of this run was read straight from its journals: the job is still "
        "running, or its collector was stopped.");
  });
  return status;
}

absl::StatusOr<RunSummary> LoadRun(const Path& folder, Gatherer merger) {
  ASSIGN_OR_RETURN(run, RunFolder::Open(folder));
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
  std::shared_ptr<const Timeline> timeline;  // If an index keeps it.
};

uint32_t TrainerOf(const proto::Summary& summary) {
  const auto& processes = summary.segment().processes();
  const auto trainer = std::ranges::find_if(processes, &proto::Process::steps);
  return trainer != processes.end() ? trainer->pid() : 0;
}

// Pids repeat in containers, but one run's step numbers do not.
bool Continues(const proto::Summary& earlier, const proto::Summary& later) {
  const bool numbered = later.segment().carry().rule() == proto::RULE_MARKER &&
                        !earlier.steps().empty() && !later.steps().empty();
  return TrainerOf(earlier) == TrainerOf(later) &&
         earlier.segment().window().begin_ns() < later.segment().window().begin_ns() &&
         (!numbered || earlier.steps().rbegin()->number() < later.steps(0).number());
}

// A profiler writes a trace for each of its cycles, and those of one run become its segments. Where
// several runs have one rank, the latest counts.
void NumberImported(std::vector<FileSummary>& files, RunMerger& merger) {
  std::map<int, std::vector<FileSummary*>> cycles;
  for (FileSummary& entry : files) {
    if (entry.summary.segment().imported_from().empty()) continue;
    std::vector<FileSummary*>& earlier = cycles[entry.summary.segment().rank()];
    if (!earlier.empty() && !Continues(earlier.back()->summary, entry.summary)) {
      for (FileSummary* other : std::exchange(earlier, {})) {
        merger.Warn(
            absl::StrCat(other->file.string(), " was left out: ", entry.file.string(),
                         " has the same rank and does not continue it. Report on each by itself."));
        other->summary.Clear();
      }
    }
    entry.summary.mutable_segment()->set_number(static_cast<int32_t>(earlier.size()));
    earlier.push_back(&entry);
  }
  std::erase_if(files, [](const FileSummary& entry) { return !entry.summary.has_segment(); });
}

// TensorFlow and JAX write a file for each host, with no rank.
void RankByHost(std::vector<FileSummary>& files) {
  std::set<std::string> hosts;
  for (const auto& [summary, file, timeline] : files) {
    if (summary.segment().imported_from().empty() || summary.segment().rank() != 0) return;
    hosts.insert(summary.segment().host());
  }
  for (auto& [summary, file, timeline] : files) {
    summary.mutable_segment()->set_rank(
        static_cast<int32_t>(std::distance(hosts.begin(), hosts.find(summary.segment().host()))));
  }
}

absl::StatusOr<RunSummary> MergeFiles(std::vector<FileSummary> files, std::string run,
                                      Gatherer merger) {
  // Old traces have no date, and their runs are named after it.
  std::ranges::stable_sort(files, {}, [](const FileSummary& entry) {
    constexpr Nanos kEarliestDate = 1'000'000'000 * kSecond;
    const proto::Segment& segment = entry.summary.segment();
    return std::pair(segment.window().begin_ns() < kEarliestDate ? segment.run() : "~",
                     segment.window().begin_ns());
  });
  if (run.empty()) run = files.back().summary.segment().run();
  const Path first = files.front().file;
  std::erase_if(files, [&](const FileSummary& entry) {
    const std::string& its_run = entry.summary.segment().run();
    if (its_run != run)
      merger.Warn(
          absl::StrCat("The files of run ", its_run, " were left out; --run chooses the run."));
    return its_run != run;
  });
  if (files.empty()) return Refuse(first, absl::StrCat(" is not part of run ", run));
  RankByHost(files);
  NumberImported(files, merger);
  for (auto& [summary, file, timeline] : files) {
    const absl::Status status = merger.Gather(std::move(summary), {.xplane = file}, timeline);
    if (!status.ok()) return Refuse(file, absl::StrCat(": ", status.message()));
  }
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

absl::StatusOr<RunSummary> LoadPaths(std::span<const Path> paths, const std::string& run,
                                     SegmentIndex* index) {
  RunSummary whole;
  std::vector<FileSummary> files;
  absl::Status first_error;
  for (const Path& path : paths) {
    if (!Exists(path)) return FileError("open", path, errno);
    const std::vector<Path> runs = RunFolder::List(path);
    if (!runs.empty()) {
      ASSIGN_OR_RETURN(folder, RunFolder::Choose(path, runs, run));
      ASSIGN_OR_RETURN(part, LoadRun(folder, Gatherer(whole, index)));
      for (const Path& other : runs) {
        if (other != folder) part.run.add_other_runs(ValidUtf8(other.filename().string()));
      }
      RETURN_IF_ERROR(AddRanks(std::move(part), path, whole));
    } else {
      RETURN_IF_ERROR(ReadTraces(path, [&](absl::StatusOr<Timeline>&& timeline, const Path& file) {
        if (timeline.ok()) {
          files.push_back({Summarize(*timeline, FindSchedule(*timeline)), file});
          if (index != nullptr) files.back().timeline = index->Keep(std::move(*timeline));
        } else if (file != path) {
          whole.warnings.push_back(
              absl::StrCat("A file was skipped: ", timeline.status().message(), "."));
          first_error.Update(timeline.status());
        }
        return file == path ? timeline.status() : absl::OkStatus();
      }));
    }
  }
  if (!files.empty()) {
    const Path first = files.front().file;
    ASSIGN_OR_RETURN(part, MergeFiles(std::move(files), run, Gatherer(whole, index)));
    RETURN_IF_ERROR(AddRanks(std::move(part), first, whole));
  }
  if (whole.ranks.empty()) return first_error;
  return whole;
}

}  // namespace

absl::StatusOr<RunSummary> Load(std::span<const Path> paths, const std::string& run,
                                StepRange steps) {
  if (steps.is_all()) return LoadPaths(paths, run, nullptr);
  ASSIGN_OR_RETURN(loaded, LoadIndexed(paths, run));
  return Narrow(loaded.summary, loaded.index, steps);
}

absl::StatusOr<IndexedRun> LoadIndexed(std::span<const Path> paths, const std::string& run) {
  SegmentIndex index;
  ASSIGN_OR_RETURN(summary, LoadPaths(paths, run, &index));
  return IndexedRun{std::move(summary), std::move(index)};
}

}  // namespace stepscope

#include "convert/recording/load_run.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/parallel.h"
#include "base/task.h"
#include "convert/recording/digest.h"
#include "convert/summary/summarize.h"
#include "convert/xplane/xplane_reader.h"

namespace stepscope {
namespace {

// They are read side by side and merged in order. Only so many are in memory at once.
constexpr size_t kSummariesAtOnce = 16;

// A summary is only a cache: if it is missing or damaged, it is made again from its segment.
absl::Status MergeSegment(absl::StatusOr<proto::Summary> summary,
                          const RunFolder::SegmentFiles& files, Gatherer& merger) {
  absl::Status stored = summary.ok() ? merger.Gather(*std::move(summary), files) : summary.status();
  if (stored.ok() || !Exists(files.events())) return stored;
  ASSIGN_OR_RETURN(timeline, ReadXPlane(files.events()));
  return merger.Gather(Summarize(timeline, FindSchedule(timeline)),
                       {.xplane = files.xplane, .packed = files.packed});
}

absl::Status MergeJournals(const RunFolder& run, Gatherer& merger) {
  absl::Status status;
  RETURN_IF_ERROR(ReadUnsaved(run, merger.LatestSegments(), [&](FinishedSegment& segment) {
    status.Update(merger.Gather(std::move(segment.summary), {},
                                std::make_shared<Timeline>(std::move(segment.timeline))));
    merger.Warn(
        "The end of this run was read straight from its journals: the job is still "
        "running, or its collector was stopped.");
  }));
  return status;
}

// For journals that are on another host.
absl::Status MergeSharedTails(const RunFolder& run, Gatherer& merger) {
  merger.Warn(absl::StrCat("The latest steps of host ", run.manifest().host(),
                           " are in journals on its own disk, and may be missing."));
  std::map<int, int> next_segment;
  for (const proto::Segment& segment : merger.LatestSegments())
    next_segment[segment.rank()] = segment.number() + 1;
  for (const Path& file : ListFolder(run.unsaved())) {
    absl::StatusOr<proto::Summary> tail = ReadStoredSummary(file);
    if (tail.ok() && tail->segment().number() == next_segment[tail->segment().rank()])
      RETURN_IF_ERROR(merger.Gather(*std::move(tail), {}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RunSummary> LoadRun(const RunFolder& run, std::span<const Path> all_profiles,
                                   Gatherer merger) {
  absl::Status first_error;
  const auto tolerate = [&](const absl::Status& status) {
    if (!status.ok())
      merger.Warn(absl::StrCat("Part of the run was skipped: ", status.message(), "."));
    first_error.Update(status);
  };
  // In this order, since a running collector deletes only what its digest already covers.
  std::vector<RunFolder::SegmentFiles> segments = run.Segments(all_profiles);
  tolerate(MergeDigest(run, segments, merger));
  Task reading("Reading segments", segments.size());
  for (size_t first = 0; first < segments.size(); first += kSummariesAtOnce) {
    auto summaries =
        ParallelMap(std::min(kSummariesAtOnce, segments.size() - first),
                    [&](size_t i) { return ReadStoredSummary(segments[first + i].summary); });
    for (size_t i = 0; i < summaries.size(); ++i)
      tolerate(MergeSegment(std::move(summaries[i]), segments[first + i], merger));
    reading.Advance(summaries.size());
  }
  const bool has_journals = Exists(run.journals());
  if (has_journals || run.has_local_journals()) {
    if (merger.index() != nullptr) merger.index()->set_unfinished();
    tolerate(has_journals ? MergeJournals(run, merger) : MergeSharedTails(run, merger));
  }
  if (!merger.empty()) return std::move(merger).Finish(run.manifest());
  RETURN_IF_ERROR(first_error);
  return Refuse(run.folder(),
                run.has_local_journals()
                    ? absl::StrCat(" has no segments yet, and its journals are on host ",
                                   run.manifest().host())
                    : " holds no segments and no journals");
}

absl::Status ReadUnsaved(const RunFolder& run, const std::vector<proto::Segment>& saved,
                         Segmenter::Receiver receive) {
  ASSIGN_OR_RETURN(journals, JournalFolder::Open(run.journals()));
  Segmenter segmenter(run, std::move(journals), {});
  for (const proto::Segment& segment : saved) segmenter.ResumeAfter(segment);
  segmenter.CutRest(receive);
  return absl::OkStatus();
}

}  // namespace stepscope

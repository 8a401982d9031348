#include "profiler/collector/recording.h"

#include <fcntl.h>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "convert/xplane/xplane_writer.h"
#include "profiler/journal/disk_space.h"

namespace stepscope {
namespace {

// The sampler holds back an idle thread's samples for less than this.
constexpr Nanos kSettlingTime = 300 * kMillisecond;

}  // namespace

void Recording::SaveDue(Nanos now) {
  segmenter_.CutDue(now, now - kSettlingTime, [&](FinishedSegment& segment) { Save(segment); });
}

void Recording::SaveRest() {
  save_status_ = absl::OkStatus();
  segmenter_.CutRest([&](FinishedSegment& segment) { Save(segment); });
}

absl::StatusOr<RunSummary> Recording::Summary() const {
  RETURN_IF_ERROR(merge_status_);
  return merger_.Finish(run_.manifest());
}

// An XPlane file is large, so unlike a summary it must leave the last of the disk to the job.
absl::Status Recording::SaveXPlane(const FinishedSegment& segment, const Path& path) const {
  if (!saves_xplanes_) return absl::OkStatus();
  const std::string bytes = WriteXPlane(segment.timeline, LabelsOf(segment.schedule));
  const Descriptor folder(run_.folder(), O_RDONLY);
  if (const int error = journal::CheckRoom(folder.get(), bytes.size(), bytes.size())) {
    return FileError("write", path, error);
  }
  return WriteFileAtomically(path, bytes);
}

void Recording::Save(FinishedSegment& segment) {
  const RunFolder::SegmentFiles files = run_.FilesOf(segment.timeline.segment);
  const auto warn_once = [&](bool& warned, absl::string_view loss, const absl::Status& status) {
    if (std::exchange(warned, true)) return;
    segment.summary.mutable_segment()->add_warnings(
        ValidUtf8(absl::StrCat(loss, ": ", status.message(), ".")));
  };
  sources_.AddSources(segment.summary);
  *segment.timeline.segment.mutable_sources() = segment.summary.segment().sources();
  if (const absl::Status status = SaveXPlane(segment, files.xplane); !status.ok()) {
    warn_once(warned_of_xplane_, "Not all XPlane files were saved", status);
  }
  if (const absl::Status status =
          WriteFileAtomically(files.summary, segment.summary.SerializeAsString());
      !status.ok()) {
    save_status_.Update(status);
    warn_once(warned_of_summary_, "A later `stepscope report` may lack steps that this one has",
              status);
  }
  merge_status_.Update(merger_.Add(std::move(segment.summary)));
}

}  // namespace stepscope

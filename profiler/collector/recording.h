#pragma once

#include "convert/recording/layout.h"
#include "convert/recording/run_merger.h"
#include "convert/recording/segmenter.h"
#include "convert/recording/source_keeper.h"

namespace stepscope {

// One run that is being written: the whole job's, or a window's.
class Recording {
 public:
  Recording(RunFolder run, Segmenter segmenter, bool saves_xplanes = true)
      : run_(std::move(run)), segmenter_(std::move(segmenter)), saves_xplanes_(saves_xplanes) {}

  const RunFolder& run() const { return run_; }
  Segmenter& segmenter() { return segmenter_; }
  const Segmenter& segmenter() const { return segmenter_; }

  // Call with the time of the last Drain().
  void SaveDue(Nanos now);
  void SaveRest();

  bool empty() const { return merger_.empty(); }
  // Of the summaries since SaveRest(), or else all. While it is an error, the journals are needed.
  const absl::Status& save_status() const { return save_status_; }
  // All of it, even what a full disk kept it from saving. Only if it is not empty.
  absl::StatusOr<RunSummary> Summary() const;

 private:
  absl::Status SaveXPlane(const FinishedSegment& segment, const Path& path) const;
  void Save(FinishedSegment& segment);

  RunFolder run_;
  Segmenter segmenter_;
  bool saves_xplanes_;
  SourceKeeper sources_;
  RunMerger merger_;
  absl::Status merge_status_;
  absl::Status save_status_;
  bool warned_of_xplane_ = false;
  bool warned_of_summary_ = false;
};

}  // namespace stepscope

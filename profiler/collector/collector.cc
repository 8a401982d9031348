#include "profiler/collector/collector.h"

#include <fcntl.h>

#include <optional>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "convert/recording/run_merger.h"
#include "convert/xplane/xplane_writer.h"
#include "profiler/collector/mounts.h"
#include "profiler/counters/gpu_counters.h"
#include "profiler/journal/clock.h"
#include "profiler/journal/disk_space.h"

namespace stepscope {
namespace {

constexpr Nanos kIdlePoll = 500 * kMillisecond;
constexpr Nanos kBusyPoll = 25 * kMillisecond;
// The sampler holds back an idle thread's samples for less than this.
constexpr Nanos kSettlingTime = 300 * kMillisecond;
// The sampler keeps its full rate for at least this much of the steps.
constexpr int64_t kWellSampledSteps = 50;
constexpr Nanos kWellSampledTime = 5 * kSecond;

class Collector {
 public:
  Collector(const RunFolder& run, journal::Control& control, const CollectorOptions& options,
            JournalFolder journals)
      : run_(run),
        control_(control),
        options_(options),
        segmenter_(run, std::move(journals), options.segment_limits,
                   [this](const std::string& folder) { return mounts_.Describe(folder); }) {}

  Nanos poll_interval() const { return WatchesSteps() ? kBusyPoll : kIdlePoll; }

  void Poll() {
    const Nanos now = Drain();
    const bool well_sampled = journal::Load(control_.well_sampled) != 0;
    const Progress progress = WatchesSteps() || !well_sampled ? segmenter_.progress() : Progress{};
    if (!well_sampled) {
      if (progress.steps == 0 || progress.provisional) stepless_until_ = now;
      journal::Store(control_.well_sampled, progress.steps >= kWellSampledSteps &&
                                                now - stepless_until_ >= kWellSampledTime);
    }
    if (options_.detail == DetailMode::kAuto) {
      const Assembler& assembler = segmenter_.assembler();
      detail_.Update({now, progress.steps, assembler.ops_seen(), assembler.any_tracer_running()});
      journal::Store(control_.detail_wanted, detail_.wanted());
    }
    if (options_.stop_after_steps > 0 && progress.steps >= options_.stop_after_steps &&
        !progress.provisional) {
      journal::Store(control_.stop_pid, progress.trainer_pid);
    }
    bool cut = false;
    segmenter_.CutDue(now - kSettlingTime, [&](FinishedSegment& segment) {
      Save(segment);
      cut = true;
    });
    if (cut) segmenter_.Release();
  }

  absl::StatusOr<RunSummary> Finish() {
    // This reading learns which processes have ended, and the last one has their last words.
    Drain();
    summaries_saved_ = true;
    segmenter_.CutRest([&](FinishedSegment& segment) { Save(segment); });
    std::error_code ignored;
    if (summaries_saved_) std::filesystem::remove_all(run_.journals(), ignored);
    RETURN_IF_ERROR(merge_status_);
    return merger_.Finish(run_.manifest());
  }

 private:
  bool WatchesSteps() const {
    return options_.stop_after_steps > 0 ||
           (options_.detail == DetailMode::kAuto && detail_.wanted());
  }

  Nanos Drain() {
    Assembler& assembler = segmenter_.assembler();
    const journal::Anchor now = journal::ReadAnchor(control_.use_tsc != 0);
    assembler.clock().Add(now);
    assembler.Drain();
    TakeCounters(assembler);
    return assembler.clock().ToUnix(now.ticks);
  }

  // A job with no GPU does not wake its driver.
  void TakeCounters(Assembler& assembler) {
    if (!assembler.any_device_used()) return;
    if (!counters_)
      counters_.emplace([&control = control_] { return journal::SteadyUnixNs(control); });
    const GpuCounters::Harvest harvest = counters_->Take();
    for (const GpuReading& reading : harvest.readings) assembler.Add(reading);
    if (!harvest.failure.empty()) assembler.Warn(harvest.failure);
  }

  // An XPlane file is large, so unlike a summary it must leave the last of the disk to the job.
  absl::Status SaveXPlane(const FinishedSegment& segment, const Path& path) const {
    const std::string bytes = WriteXPlane(segment.timeline, LabelsOf(segment.schedule));
    const Descriptor folder(run_.folder(), O_RDONLY);
    if (const int error = journal::CheckRoom(folder.get(), bytes.size(), bytes.size())) {
      return FileError("write", path, error);
    }
    return WriteFileAtomically(path, bytes);
  }

  void Save(FinishedSegment& segment) {
    const RunFolder::SegmentFiles files = run_.FilesOf(segment.timeline.segment);
    const auto warn_once = [&](bool& warned, absl::string_view loss, const absl::Status& status) {
      if (std::exchange(warned, true)) return;
      segment.summary.mutable_segment()->add_warnings(
          ValidUtf8(absl::StrCat(loss, ": ", status.message(), ".")));
    };
    if (const absl::Status status = SaveXPlane(segment, files.xplane); !status.ok()) {
      warn_once(warned_of_xplane_, "Not all XPlane files were saved", status);
    }
    if (const absl::Status status =
            WriteFileAtomically(files.summary, segment.summary.SerializeAsString());
        !status.ok()) {
      summaries_saved_ = false;
      warn_once(warned_of_summary_, "A later `stepscope report` may lack steps that this one has",
                status);
    }
    merge_status_.Update(merger_.Add(std::move(segment.summary)));
  }

  const RunFolder& run_;
  journal::Control& control_;
  const CollectorOptions& options_;
  Mounts mounts_;
  Segmenter segmenter_;
  DetailSchedule detail_;
  std::optional<GpuCounters> counters_;
  RunMerger merger_;
  absl::Status merge_status_;
  Nanos stepless_until_ = 0;
  bool summaries_saved_ = true;
  bool warned_of_xplane_ = false;
  bool warned_of_summary_ = false;
};

}  // namespace

absl::StatusOr<RunSummary> Collect(const RunFolder& run, journal::Control& control,
                                   const CollectorOptions& options,
                                   absl::FunctionRef<bool(Nanos)> wait_for_end) {
  ASSIGN_OR_RETURN(journals, JournalFolder::Open(run.journals()));
  Collector collector(run, control, options, std::move(journals));
  while (!wait_for_end(collector.poll_interval())) collector.Poll();
  return collector.Finish();
}

}  // namespace stepscope

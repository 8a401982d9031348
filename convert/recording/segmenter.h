#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "convert/journal/assembler.h"
#include "convert/recording/layout.h"
#include "convert/steps/schedule.h"
#include "protos/summary.pb.h"

namespace stepscope {

struct FinishedSegment {
  Timeline timeline;
  Schedule schedule;
  proto::Summary summary;
};

// How far the job has come, going by the rank that is furthest.
struct Progress {
  int64_t steps = 0;
  uint32_t trainer_pid = 0;
  // An optimizer exists that has not stepped yet, so `steps` may be counting something else.
  bool provisional = false;
};

// Cuts a run's journals into segments at step ends, and summarizes each.
class Segmenter {
 public:
  using Receiver = absl::FunctionRef<void(FinishedSegment&)>;

  // A segment is closed at the first step end after either limit.
  struct Limits {
    size_t events = 200'000;
    Nanos duration = 30 * kSecond;
  };

  Segmenter(const RunFolder& run, JournalFolder journals, Limits limits,
            decltype(IoSettings::mount_of) mount_of = {});

  // Goes on after a segment that an earlier collector saved, as its summary describes it.
  void ResumeAfter(const proto::Segment& segment);

  Assembler& assembler() { return assembler_; }
  Progress progress();

  // Hands over the segments that are due. Nothing after `host_settled` is cut.
  void CutDue(Nanos host_settled, Receiver receive);
  // Reads the journals a last time and hands over all that is left, as each rank's last segment.
  void CutRest(Receiver receive);
  // Frees the journals' disk space for all that has been handed over.
  void Release();

 private:
  // Where a rank's next segment starts.
  struct Cursor {
    Nanos begin = 0;
    int number = 0;
    proto::Carry carry;
    bool resumes_at_step = false;
    bool finished = false;
  };

  Cursor& CursorOf(int rank);
  void Cut(int rank, const Assembler::Processes& processes, proto::Segment segment, Nanos end,
           Receiver receive);

  const RunFolder& run_;
  Limits limits_;
  Assembler assembler_;
  std::map<int, Cursor> cursors_;
};

}  // namespace stepscope

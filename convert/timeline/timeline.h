// One segment of one rank, in the form that every reader produces and all analysis consumes.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "convert/timeline/interval.h"
#include "convert/timeline/spans.h"
#include "convert/timeline/symbols.h"
#include "protos/segment.pb.h"

namespace stepscope {

struct Sample {
  Nanos time = 0;
  StackId stack = kNoStack;
  ThreadState state = ThreadState::kPython;
  Nanos run_ns = 0;     // The thread's total time on a processor,
  Nanos queued_ns = 0;  // and waiting for one.
};

// A host thread or a device stream.
struct Track {
  int64_t id = 0;
  uint32_t process = 0;  // The serial of one of the segment's processes.
  std::string name;
  Spans spans;
  std::vector<Sample> samples;  // In time order.
};

struct Device {
  int ordinal = 0;
  std::vector<Track> streams;
};

using ThreadIndex = uint32_t;

struct SpanRef {
  ThreadIndex thread = 0;
  SpanIndex span = 0;

  bool operator==(const SpanRef&) const = default;
};

struct Timeline {
  Interval window() const { return {segment.window().begin_ns(), segment.window().end_ns()}; }
  void SetWindow(Interval window);
  std::vector<Interval> DetailWindows() const;
  const proto::Process* FindProcess(uint32_t serial) const;

  proto::Segment segment;  // Its processes are ordered by serial.
  // Shared by the segments that are cut from one run.
  std::shared_ptr<Symbols> symbols = std::make_shared<Symbols>();
  std::vector<Track> threads;
  std::vector<Device> devices;
};

}  // namespace stepscope

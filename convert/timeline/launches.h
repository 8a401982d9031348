// Joins what devices did to the calls that asked for it.
#pragma once

#include <optional>
#include <vector>

#include "convert/timeline/timeline.h"

namespace stepscope {

// Queued work starts within this, unless something holds it back.
inline constexpr Nanos kLongestLatency = 200 * kMicrosecond;

// A kernel, copy or memset.
struct Work {
  SpanKind kind() const { return stream->kind(span); }
  TextId name() const { return stream->name(span); }

  Interval interval;
  const Spans* stream = nullptr;
  SpanIndex span = 0;
  std::optional<SpanRef> call;  // One graph launch is the call of many.
  // When its call began, or the best that its place in the stream tells. Negative if that was
  // before the segment.
  Nanos launched = 0;
  Nanos queued = 0;  // From then on it waited only for the device.
};

// The work of each of a timeline's devices, in the order that it began.
using Launches = std::vector<std::vector<Work>>;
Launches FindLaunches(const Timeline& timeline);

// When a device with no recorded work was really idle. That is less than the time for which it was
// recorded: work queued before a window opens leaves no record, and full buffers end one early.
std::vector<Interval> FindKnownWindows(const Timeline& timeline, const Launches& launches);

}  // namespace stepscope

#include "convert/analysis/attribution/device_view.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "convert/analysis/waits/implied_waits.h"
#include "convert/model/stored_names.h"

namespace stepscope {
namespace {

// Where work overlaps, the earliest of these layers wins. In the last two the device is idle: a
// copy's call is staging its data, or work has been queued and has not begun.
enum Layer : uint8_t {
  kCompute,
  kCollective,
  kToDevice,
  kToHost,
  kOnDevice,
  kStaging,
  kLatency,
  kLayers
};

// A launch takes a few microseconds unless it has to wait for room in the queue.
constexpr Nanos kLongestLaunch = 50 * kMicrosecond;
// Copying pageable memory into the driver's own buffer is no slower than this, 1 GB/s.
constexpr Nanos kSlowestStagingPerByte = 1;

std::pair<Layer, Category> Classify(SpanKind kind) {
  switch (kind) {
    case SpanKind::kDeviceCollective:
      return {kCollective, proto::COMMUNICATION};
    case SpanKind::kCopyToDevice:
      return {kToDevice, proto::TRANSFER_TO_DEVICE};
    case SpanKind::kCopyToHost:
      return {kToHost, proto::TRANSFER_TO_HOST};
    case SpanKind::kCopyOnDevice:
      return {kOnDevice, proto::TRANSFER_ON_DEVICE};
    default:
      return {kCompute, proto::KERNEL_GPU};
  }
}

struct Edge {
  Nanos time;
  uint32_t work;
  Layer layer;
  bool opens;
};

// A copy's call may first wait for the work ahead of it in its stream, and that is not copying.
Nanos StagingBegin(const Work& copy) {
  const Nanos bytes = copy.kind() == SpanKind::kCopyToDevice
                          ? std::min(copy.stream->Number(copy.span, Attribute::kBytes), kLatest)
                          : 0;
  return std::max(copy.launched, std::min(copy.queued, copy.interval.begin) - kLongestLaunch -
                                     bytes * kSlowestStagingPerByte);
}

std::vector<Edge> EdgesOf(const Timeline& timeline, const std::vector<Work>& all,
                          const std::vector<Interval>& known) {
  std::vector<Edge> edges;
  // Most work has a latency and a run. Unused capacity is never paged in, whereas growing copies.
  edges.reserve(4 * all.size());
  for (uint32_t index = 0; index < all.size(); ++index) {
    const Work& work = all[index];
    const auto add = [&](Layer layer, Interval interval) {
      if (interval.empty()) return;
      edges.push_back({interval.begin, index, layer, true});
      edges.push_back({interval.end, index, layer, false});
    };
    // Outside the known windows, kernels that left no record may have hidden any other work.
    if (const Layer layer = Classify(work.kind()).first; layer == kCompute) {
      add(layer, work.interval);
    } else {
      for (const Interval window : Overlapping(known, work.interval))
        add(layer, window.Intersect(work.interval));
    }
    const auto window = Overlapping(known, {work.interval.begin, work.interval.begin + 1});
    if (window.empty()) continue;
    add(kLatency, window.front().Intersect({work.queued, work.interval.begin}));
    if (work.call &&
        timeline.spans(work.call->thread).kind(work.call->span) == SpanKind::kCopyCall) {
      const Nanos staging_begin = StagingBegin(work);
      add(kLatency, window.front().Intersect({work.launched, staging_begin}));
      add(kStaging, window.front().Intersect({staging_begin, work.queued}));
    }
  }
  SortRuns(edges, &Edge::time);
  return edges;
}

std::vector<DeviceBusy> Sweep(const std::vector<Work>& all, const std::vector<Edge>& edges) {
  std::vector<DeviceBusy> busy;
  busy.reserve(edges.size() / 2);
  std::array<absl::btree_set<uint32_t>, kLayers> active;
  const auto first_in = [&](int layer) { return &all[*active[layer].begin()]; };
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    const Edge& edge = edges[i];
    if (edge.opens) {
      active[edge.layer].insert(edge.work);
    } else {
      active[edge.layer].erase(edge.work);
    }
    int top = 0;
    while (top < kLayers && active[top].empty()) ++top;
    if (top == kLayers || edges[i + 1].time == edge.time) continue;
    DeviceBusy part{{edge.time, edges[i + 1].time}, proto::LAUNCH_LATENCY, first_in(top)};
    if (top != kLatency) part.category = Classify(part.work->kind()).second;
    for (int layer = top + 1; layer < kStaging; ++layer) {
      if (!active[layer].empty()) part.hides.set(Classify(first_in(layer)->kind()).second);
    }
    DeviceBusy* last = busy.empty() ? nullptr : &busy.back();
    if (last != nullptr && last->interval.end == edge.time && last->work == part.work &&
        last->category == part.category && last->hides == part.hides) {
      last->interval.end = part.interval.end;
    } else {
      busy.push_back(part);
    }
  }
  for (DeviceBusy& part : busy) {
    if (part.category == proto::LAUNCH_LATENCY && part.interval.length() > kLongestLatency)
      part.category = proto::LAUNCH_STALLED;
  }
  return busy;
}

Memory HostMemory(const Work& copy) {
  const bool to_device = copy.kind() == SpanKind::kCopyToDevice;
  return static_cast<Memory>(copy.stream->Number(
      copy.span, to_device ? Attribute::kSourceMemory : Attribute::kTargetMemory));
}

// With pageable memory even an asynchronous call may wait for its copy.
bool Blocks(const Timeline& timeline, const Work& copy) {
  const std::string& call =
      timeline.symbols->text(timeline.spans(copy.call->thread).name(copy.call->span));
  return copy.interval.begin < copy.queued &&
         (HostMemory(copy) == Memory::kPageable || !absl::StrContains(call, "Async"));
}

}  // namespace

std::string DescribeCopy(const Work& copy) {
  if (copy.kind() == SpanKind::kCopyOnDevice) return "copying between device buffers";
  const bool to_device = copy.kind() == SpanKind::kCopyToDevice;
  const Memory memory = HostMemory(copy);
  if (memory == Memory::kPinned) return std::string(to_device ? kCopyFromPinned : kCopyToPinned);
  const char* host = memory == Memory::kPageable ? "pageable memory" : "the host";
  return to_device ? absl::StrCat("copying from ", host, " to the device")
                   : absl::StrCat("copying from the device to ", host);
}

DeviceView::DeviceView(const Timeline& timeline, ThreadIndex loop)
    : sites_(timeline), recorded_(timeline.DeviceWindows()) {
  if (!timeline.has_device()) return;
  Launches launches = FindLaunches(timeline);
  const size_t busiest = FindBusiestDevice(launches);
  devices_.resize(std::max<size_t>(1, launches.size()));
  for (size_t i = 0; i < devices_.size(); ++i)
    devices_[i].known = FindKnownWindows(timeline, launches, i);
  for (size_t i = 0; i < launches.size(); ++i) {
    DeviceActivity& device = devices_[i];
    device.ordinal = timeline.devices[i].ordinal;
    device.work = std::move(launches[i]);
    device.busy = Sweep(device.work, EdgesOf(timeline, device.work, device.known));
  }
  if (busiest != 0) std::swap(devices_.front(), devices_[busiest]);
  for (const Interval window : recorded_) {
    const auto inside = Overlapping(known(), window);
    if (!inside.empty()) complete_.push_back(window.Intersect({0, inside.back().end}));
  }
  FindWaits(timeline, loop);
}

const CallSite& DeviceView::SiteOf(const Work& work) const {
  static constexpr CallSite kUnknown;
  return work.call ? sites_.of(*work.call) : kUnknown;
}

void DeviceView::FindWaits(const Timeline& timeline, ThreadIndex loop) {
  absl::flat_hash_set<std::pair<ThreadIndex, SpanIndex>> blocking;
  for (const Work& copy : work()) {
    if (IsCopy(copy.kind()) && copy.call && Blocks(timeline, copy)) {
      blocking.insert({copy.call->thread, copy.call->span});
    }
  }
  std::vector<ThreadIndex> threads = FindFeeders(timeline, loop);
  threads.push_back(loop);
  for (const ThreadIndex thread : threads) {
    const Spans& spans = timeline.spans(thread);
    for (const SpanIndex span : spans.indices()) {
      const SpanKind kind = spans.kind(span);
      const bool is_sync = kind == SpanKind::kDeviceWait ||
                           (kind == SpanKind::kCopyCall && blocking.contains({thread, span}));
      if (is_sync ||
          (kind == SpanKind::kLaunch && spans.interval(span).length() > kLongestLaunch)) {
        waits_.push_back({spans.interval(span), {thread, span}, is_sync});
      }
    }
  }
  TrimOverlaps(waits_, &DeviceWait::interval);
}

}  // namespace stepscope

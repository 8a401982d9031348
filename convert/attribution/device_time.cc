#include "convert/attribution/device_time.h"

#include <algorithm>
#include <array>

namespace stepscope {
namespace {

// Each hides those after it.
constexpr std::array<std::pair<SpanKind, Category>, 5> kPrecedence = {{
    {SpanKind::kDeviceKernel, proto::KERNEL_GPU},
    {SpanKind::kDeviceCollective, proto::COMMUNICATION},
    {SpanKind::kCopyToDevice, proto::TRANSFER_TO_DEVICE},
    {SpanKind::kCopyToHost, proto::TRANSFER_TO_HOST},
    {SpanKind::kCopyOnDevice, proto::TRANSFER_ON_DEVICE},
}};

std::vector<DeviceBusy> Sweep(const Device& device) {
  struct Edge {
    Nanos time;
    size_t precedence;
    int change;
  };
  std::vector<Edge> edges;
  for (const Track& stream : device.streams) {
    for (const SpanIndex span : stream.spans.indices()) {
      const auto* const found = std::ranges::find(kPrecedence, stream.spans.kind(span),
                                                  &std::pair<SpanKind, Category>::first);
      const Interval interval = stream.spans.interval(span);
      if (found == kPrecedence.end() || interval.empty()) continue;
      const size_t precedence = found - kPrecedence.begin();
      edges.push_back({interval.begin, precedence, 1});
      edges.push_back({interval.end, precedence, -1});
    }
  }
  std::ranges::sort(edges, {}, &Edge::time);

  std::vector<DeviceBusy> busy;
  std::array<int, kPrecedence.size()> running{};
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    running[edges[i].precedence] += edges[i].change;
    const Interval interval{edges[i].time, edges[i + 1].time};
    const auto* const top = std::ranges::find_if(running, [](int count) { return count > 0; });
    if (top != running.end() && !interval.empty()) {
      busy.push_back({interval, kPrecedence[top - running.begin()].second});
    }
  }
  return busy;
}

Nanos ComputeTime(const std::vector<DeviceBusy>& busy) {
  Nanos total = 0;
  for (const DeviceBusy& part : busy) total += IsKernel(part.category) ? part.interval.length() : 0;
  return total;
}

}  // namespace

std::vector<DeviceBusy> FindDeviceBusy(const Timeline& timeline) {
  std::vector<DeviceBusy> best;
  for (const Device& device : timeline.devices) {
    std::vector<DeviceBusy> busy = Sweep(device);
    if (best.empty() || ComputeTime(busy) > ComputeTime(best)) best = std::move(busy);
  }
  return best;
}

}  // namespace stepscope

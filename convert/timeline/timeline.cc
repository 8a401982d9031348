#include "convert/timeline/timeline.h"

#include <algorithm>

namespace stepscope {

void Timeline::SetWindow(Interval window) {
  segment.mutable_window()->set_begin_ns(window.begin);
  segment.mutable_window()->set_end_ns(window.end);
}

std::vector<Interval> Timeline::DetailWindows() const {
  std::vector<Interval> windows;
  Nanos covered = window().begin;
  for (const proto::Window& stored : segment.detail()) {
    const Interval detail =
        Interval{stored.begin_ns(), stored.end_ns()}.Intersect({covered, window().end});
    if (detail.empty()) continue;
    windows.push_back(detail);
    covered = detail.end;
  }
  return windows;
}

const proto::Process* Timeline::FindProcess(uint32_t serial) const {
  const auto& processes = segment.processes();
  const auto found = std::ranges::lower_bound(processes, serial, {}, &proto::Process::serial);
  return found != processes.end() && found->serial() == serial ? &*found : nullptr;
}

}  // namespace stepscope

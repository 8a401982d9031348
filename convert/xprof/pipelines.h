// Follows a wait for tf.data to the stage and the op that made it late.
#pragma once

#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "convert/xprof/host_events.h"

namespace stepscope::xprof {

class Pipelines {
 public:
  Pipelines(const HostEvents& events, Symbols& symbols);

  // A low tracer level leaves them out.
  bool HasStages(EventIndex request) const;
  // Of a request for a batch whose pipeline ends in a prefetch: that stage's event.
  std::optional<EventIndex> FinalPrefetch(EventIndex request) const;
  // The event in which that prefetch made the batch. Absent if it did so before the trace.
  std::optional<EventIndex> Making(EventIndex prefetch) const;

  // Appends samples that tell what `event` was held up by during `interval`, as stacks of stages.
  void Trace(EventIndex event, Interval interval, std::vector<Sample>& samples) const;

 private:
  // An event, and the part of its time in which it stands for all that overlap it.
  struct Part {
    Interval interval;
    EventIndex event;
  };
  using Parts = std::vector<Part>;
  struct Walk {
    std::vector<Sample>& samples;
    StackId stack;
    int depth;
  };

  void Follow(EventIndex event, Interval interval, Walk walk) const;
  void FollowChildren(EventIndex event, Interval interval, Walk walk) const;
  void FollowWait(EventIndex consume, Interval interval, Walk walk) const;
  void FollowRun(uint64_t run, Interval interval, Walk walk) const;
  Walk Into(absl::string_view name, Walk walk) const;
  void AddMaking(EventIndex produce);

  const HostEvents& events_;
  Symbols& symbols_;
  absl::flat_hash_map<uint64_t, Parts> ops_of_run_;
  // What a stage did for an element, and for any: its Produce events and the ops that they started.
  absl::flat_hash_map<std::tuple<uint64_t, uint64_t>, Parts> work_on_element_;
  absl::flat_hash_map<uint64_t, Parts> work_of_stage_;
};

}  // namespace stepscope::xprof

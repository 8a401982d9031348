// Which pipeline each event of tf.data belongs to.
//
// A distribution strategy or prefetch_to_device gives each device a small pipeline of its own. Its
// source, a *feed*, asks the user's pipeline on the host, and no id ties the two together.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "convert/import/xprof/host_events.h"

namespace stepscope::xprof {

using IteratorKey = std::pair<uint64_t, std::string_view>;
inline IteratorKey KeyOfStage(const HostEvent& stage) {
  return {stage.id().value_or(0), stage.details->label};
}

class Iterators {
 public:
  explicit Iterators(const HostEvents& events);

  // These take a stage's event. ConsumerOf() returns an event of the next stage, and EndOf() one of
  // the pipeline's last stage.
  std::optional<EventIndex> ConsumerOf(EventIndex stage) const;
  const HostEvent& EndOf(EventIndex stage) const;
  bool IsOnDevice(EventIndex stage) const;

  // The requests that feeds make of the host's pipeline, in the order of `events`. Each is an event
  // of that pipeline's last stage.
  const std::vector<EventIndex>& feed_requests() const { return feed_requests_; }

 private:
  const HostEvents& events_;
  // An id comes from an address, so later iterators reuse it. Each list is in order of time.
  absl::flat_hash_map<uint64_t, std::vector<EventIndex>> by_id_;
  absl::flat_hash_set<IteratorKey> ends_on_devices_;
  std::vector<EventIndex> feed_requests_;
};

}  // namespace stepscope::xprof

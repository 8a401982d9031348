// The host's events in a trace of TensorFlow or JAX, nested, before they are given a meaning.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "convert/import/xprof/allocator_events.h"
#include "convert/model/timeline.h"
#include "convert/model/xplane/plane_view.h"

namespace stepscope::xprof {

using EventIndex = uint32_t;
inline constexpr EventIndex kNoEvent = UINT32_MAX;
inline constexpr int kThreadBits = 20;

// Turns a line's times into Unix time, or into time since the start if the trace has no date.
struct Clock {
  Interval Of(const xplane::Line& line, const xplane::Event& event) const;

  Nanos start = 0;
};

// An event's name, and the stats that few events have. Most events share theirs with many others.
// The texts point into the file.
struct Details {
  std::string_view name;
  std::string_view call_kind;  // Says whether a tf.function was traced.
  std::string_view eager_op;
  std::string_view label;  // The name that a stage was given.
  std::optional<uint64_t> parent_id;
  std::optional<uint64_t> element;
  std::optional<uint64_t> step_number;
  uint16_t buffer_limit = 0;
  uint16_t parallelism = 0;
  bool autotuned = false;

  bool operator==(const Details&) const = default;
};

// A large trace has millions of these at once.
struct HostEvent {
  std::string_view name() const { return details->name; }
  // Identifies an iterator, or one run of a function.
  std::optional<uint64_t> id() const { return has_id ? std::optional(number) : std::nullopt; }
  std::optional<uint64_t> correlation() const {
    return is_launch ? std::optional(number) : std::nullopt;
  }
  // Identifies the compiled program of one of XLA's ops.
  uint64_t program() const { return has_id || is_launch ? 0 : number; }

  Interval interval;
  const Details* details = nullptr;
  uint64_t number = 0;
  uint32_t run = 0;  // Tells the runs of one of XLA's programs apart.
  EventIndex parent = kNoEvent;
  EventIndex after = 0;  // The first event that is not inside it.
  ThreadIndex thread : kThreadBits = 0;
  bool has_id : 1 = false;
  bool is_launch : 1 = false;
  bool is_stage : 1 = false;
  bool is_request : 1 = false;  // A loop or a graph asks for a batch.
  bool is_loop : 1 = false;     // The functions that it runs are the body of a loop over a dataset.
  bool is_executor : 1 = false;
  bool is_xla_op : 1 = false;
  bool is_ours : 1 = false;  // Our hooks have added it.
  bool marks_step : 1 = false;
  bool runs_function : 1 = false;  // It runs a function for tf.data.
  bool named_like_op : 1 = false;
  bool calls_jitted : 1 = false;
};
static_assert(sizeof(HostEvent) == 48);

// The events of each sort, in order. A pass over all of them is slow, as they outgrow any cache.
struct EventLists {
  std::vector<EventIndex> stages;
  std::vector<EventIndex> requests;
  std::vector<EventIndex> of_elements;
  std::vector<EventIndex> function_runs;
  std::vector<EventIndex> xla_ops;
  std::vector<EventIndex> ours;
};

class HostEvents {
 public:
  struct Thread {
    int64_t id;
    std::string_view name;
    Spans python_calls;
  };

  explicit HostEvents(bool from_json) : from_json_(from_json) {}

  // Returns false if that would make more threads than an event can tell apart.
  [[nodiscard]] bool Add(const xplane::PlaneView& plane, Clock clock, Symbols& symbols);

  // Whether they come from a trace.json, which leaves the profiler's internal events out.
  bool from_json() const { return from_json_; }
  // Each thread's events are together, with enclosing ones first.
  const std::vector<HostEvent>& all() const { return events_; }
  const HostEvent& operator[](EventIndex index) const { return events_[index]; }
  const EventLists& lists() const { return lists_; }
  Interval extent() const { return extent_; }
  bool has_launches() const { return has_launches_; }
  bool is_of_jax() const { return is_of_jax_; }
  absl::InlinedVector<EventIndex, 8> Children(EventIndex parent) const;
  std::vector<Thread>& threads() { return threads_; }
  AllocatorEvents& allocators() { return allocators_; }
  const std::vector<Thread>& threads() const { return threads_; }

  // Returns the id of the function run that an op is part of, or nothing if the event is not a
  // TensorFlow op.
  std::optional<uint64_t> RunOfOp(EventIndex index) const {
    const HostEvent& event = events_[index];
    const bool is_op = event.named_like_op && !event.is_launch && event.parent != kNoEvent &&
                       events_[event.parent].is_executor;
    return is_op ? std::optional(events_[event.parent].id().value_or(0)) : std::nullopt;
  }
  // For each event, whether tf.data made it.
  std::vector<bool> InPipelines() const;

 private:
  void ReadStats(xplane::Stats stats, HostEvent& event, const Details*& last_details);
  void Nest(size_t first);
  void FindLoopsInGraphs(size_t first);
  void List(size_t first);

  bool from_json_;
  std::vector<HostEvent> events_;
  std::deque<Details> details_;
  EventLists lists_;
  Interval extent_{kForever, 0};
  bool has_launches_ = false;
  bool is_of_jax_ = false;
  std::vector<Thread> threads_;
  AllocatorEvents allocators_;
};

// Returns "MatMul" for "dense/MatMul_1:MatMul".
std::string_view TypeOfOp(std::string_view name);

}  // namespace stepscope::xprof

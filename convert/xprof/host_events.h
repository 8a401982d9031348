// The host's events in a trace of TensorFlow or JAX, nested, before they are given a meaning.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "convert/timeline/timeline.h"
#include "convert/xplane/plane_view.h"

namespace stepscope::xprof {

using EventIndex = uint32_t;
inline constexpr EventIndex kNoEvent = UINT32_MAX;

// Turns a line's times into Unix time, or into time since the start if the trace has no date.
struct Clock {
  Interval Of(const xplane::Line& line, const xplane::Event& event) const;

  Nanos start = 0;
};

// Its texts point into the file.
struct HostEvent {
  Interval interval;
  absl::string_view name;
  absl::string_view call_kind;  // Of a tf.function: whether it was traced.
  absl::string_view eager_op;
  absl::string_view label;     // The name that a stage was given.
  std::optional<uint64_t> id;  // Of an iterator, or of one run of a function.
  std::optional<uint64_t> parent_id;
  std::optional<uint64_t> element;
  std::optional<uint64_t> correlation;
  std::optional<uint64_t> step_number;
  uint16_t buffer_limit = 0;
  uint16_t parallelism = 0;
  bool autotuned = false;
  bool is_stage = false;
  bool is_request = false;  // For a batch, by a loop or a graph.
  bool is_loop = false;     // The functions that it runs are the body of a loop over a dataset.
  bool marks_step = false;
  bool is_xla_op = false;
  ThreadIndex thread = 0;
  EventIndex parent = kNoEvent;
  EventIndex after = 0;  // The first event that is not inside it.
};

class HostEvents {
 public:
  struct Thread {
    int64_t id;
    absl::string_view name;
    Spans python_calls;
  };

  void Add(const xplane::PlaneView& plane, Clock clock, Symbols& symbols);

  // Each thread's are together, with enclosing ones first.
  const std::vector<HostEvent>& all() const { return events_; }
  const HostEvent& operator[](EventIndex index) const { return events_[index]; }
  std::vector<EventIndex> Children(EventIndex parent) const;
  std::vector<Thread>& threads() { return threads_; }
  const std::vector<Thread>& threads() const { return threads_; }

  // The run of a function that an op is part of. Absent if the event is no op of TensorFlow's.
  std::optional<uint64_t> RunOfOp(EventIndex index) const;
  // For each event, whether tf.data made it.
  std::vector<bool> InPipelines() const;

 private:
  void Nest(size_t first);
  void FindLoopsInGraphs(size_t first);

  std::vector<HostEvent> events_;
  std::vector<Thread> threads_;
};

inline constexpr absl::string_view kExecutorEvent = "ExecutorState::Process";
inline constexpr absl::string_view kMapFunctionPrefix = "InstantiatedCapturedFunction::";

// "MatMul" for "dense/MatMul_1:MatMul"
absl::string_view TypeOfOp(absl::string_view name);

}  // namespace stepscope::xprof

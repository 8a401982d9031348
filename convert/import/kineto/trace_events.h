// Gathers the events of a torch.profiler trace, which come in no order, onto their tracks.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "convert/import/json/records.h"
#include "convert/import/kineto/event_names.h"
#include "convert/import/kineto/memory_events.h"
#include "convert/import/kineto/shapes.h"
#include "convert/model/timeline.h"

namespace stepscope::kineto {

class TraceEvents {
 public:
  struct Thread {
    Track track;
    Spans python_calls;
  };

  explicit TraceEvents(Symbols& symbols) : symbols_(symbols) {}

  void Add(const json::Record& event);
  // Places the events that have a time of zero, and warns of all that was left out.
  void Finish(proto::Segment& segment);

  Interval extent() const { return extent_; }
  MemoryEvents& memory() { return memory_; }
  // By pid and thread id, and by device and stream.
  std::map<std::pair<int64_t, int64_t>, Thread>& threads() { return threads_; }
  std::map<std::pair<int64_t, int64_t>, Track>& streams() { return streams_; }
  const std::string& NameOfThread(std::pair<int64_t, int64_t> key) { return thread_names_[key]; }

 private:
  void Place(const json::Record& event, Source source, Interval interval);
  void AddToHost(const json::Record& event, Source source, Interval interval);
  void AddOp(const json::Record& event, Source source, Interval interval, Track& track);
  void AddToDevice(const json::Record& event, Source source, Interval interval);
  // Interns `name` and returns its kind. `kind_of` runs only if the name is new for this source.
  std::pair<SpanKind, TextId> Learn(Source source, std::string_view name,
                                    absl::FunctionRef<SpanKind()> kind_of);
  void Note(Attribute key, std::optional<int64_t> value);
  int64_t IdOf(std::string_view text);
  std::pair<int64_t, int64_t> ThreadOf(const json::Record& event);
  Thread& HostThreadOf(const json::Record& event);

  Symbols& symbols_;
  std::map<std::pair<int64_t, int64_t>, Thread> threads_;
  std::map<std::pair<int64_t, int64_t>, Track> streams_;
  MemoryEvents memory_;
  std::map<std::pair<int64_t, int64_t>, std::string> thread_names_;
  absl::flat_hash_map<std::string, int64_t> named_ids_;
  // These are of the last event, and the next is likely to share them.
  std::string pid_;
  std::string tid_;
  Thread* thread_ = nullptr;
  std::string category_;
  Source source_ = Source::kUnknown;
  std::vector<std::pair<Source, SpanKind>> known_;  // By TextId.
  Shapes shapes_;
  Interval extent_{kForever, 0};
  std::vector<AttributeWord> attributes_;  // Of the event being added.

  // A time of zero is also what the profiler writes when it does not know the time.
  std::deque<std::pair<json::Record, Nanos>> at_zero_;
  int64_t timeless_ = 0;
  std::map<std::string, int64_t> unknown_categories_;
};

}  // namespace stepscope::kineto

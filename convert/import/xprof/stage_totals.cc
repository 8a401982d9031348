#include "convert/import/xprof/stage_totals.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "convert/import/xprof/stage_names.h"

namespace stepscope::xprof {
namespace {

class StageTotals {
 public:
  StageTotals(const HostEvents& events, const Pipelines& pipelines, const Legend& legend,
              const Symbols& symbols)
      : events_(events), pipelines_(pipelines), legend_(legend), symbols_(symbols) {}

  void AddRequest(EventIndex index) {
    const HostEvent& event = events_[index];
    if (pipelines_.iterators().IsOnDevice(index)) return;
    if (!event.details->parent_id) {
      Use& use = uses_[ValidUtf8(event.details->label)];
      use.batches += 1;
      use.extent = use.extent.Hull(event.interval);
    }
    const auto [entry, added] = by_iterator_.try_emplace(KeyOfStage(event), nullptr);
    if (added && !StageName(event.name()).empty()) entry->second = &Describe(index);
    proto::Stage* stage = entry->second;
    if (stage == nullptr) return;
    stage->set_parallelism(std::max<int>(stage->parallelism(), event.details->parallelism));
    stage->set_buffer_size(std::max<int>(stage->buffer_size(), event.details->buffer_limit));
    bool waits = event.details->parallelism > 0 || event.details->buffer_limit > 0;
    for (const EventIndex child : events_.Children(index)) {
      if (!IsConsume(events_[child])) continue;
      waits = true;
      if (const auto work = pipelines_.WorkOn(child); !work.empty()) {
        const Interval buffered{work.back().interval.end, events_[child].interval.begin};
        stage->set_buffered_ns(stage->buffered_ns() + static_cast<double>(buffered.length()));
      }
    }
    if (!waits) AddWork(index, *stage);
  }

  // Call this after all requests have been added.
  void AddProduce(EventIndex index) {
    const std::optional<EventIndex> input = pipelines_.InputOf(index);
    const auto request = input ? pipelines_.iterators().ConsumerOf(*input) : std::nullopt;
    if (!request) return;
    const auto stage = by_iterator_.find(KeyOfStage(events_[*request]));
    if (stage != by_iterator_.end() && stage->second != nullptr) AddWork(index, *stage->second);
  }

  Stages Finish() && {
    Stages found;
    for (auto& [key, stage] : stages_) {
      const Use& use = uses_[stage.pipeline()];
      stage.set_traced_batches(use.batches);
      stage.set_traced_ns(static_cast<double>(use.extent.length()));
      found.Add(std::move(stage));
    }
    Stages ordered;
    AddStages(found, ordered);
    return ordered;
  }

 private:
  struct Use {
    double batches = 0;
    Interval extent{kForever, 0};
  };

  // Each epoch and each interleaved file has iterators of its own, which count as one.
  proto::Stage& Describe(EventIndex index) {
    proto::Stage stage;
    stage.set_pipeline(ValidUtf8(pipelines_.iterators().EndOf(index).details->label));
    for (const std::string& name : StagePath(events_[index].name()))
      stage.add_path(ValidUtf8(name));
    if (const auto function = legend_.FunctionOfStage(index))
      *stage.mutable_function() = symbols_.Stored(*function);
    return stages_.try_emplace(stage.SerializeAsString(), stage).first->second;
  }

  void AddWork(EventIndex event, proto::Stage& stage) const {
    Nanos ns = events_[event].interval.length();
    for (const EventIndex child : events_.Children(event)) {
      if (IsStage(events_[child]) || RunsFunction(events_[child]))
        ns -= events_[child].interval.length();
      for (const Pipelines::Part& op : pipelines_.OpsOf(child)) ns += op.interval.length();
    }
    stage.set_work_ns(stage.work_ns() + static_cast<double>(std::max<Nanos>(0, ns)));
  }

  const HostEvents& events_;
  const Pipelines& pipelines_;
  const Legend& legend_;
  const Symbols& symbols_;
  std::map<std::string, Use> uses_;  // By pipeline.
  std::map<std::string, proto::Stage> stages_;
  absl::flat_hash_map<IteratorKey, proto::Stage*> by_iterator_;
};

}  // namespace

Stages TotalStages(const HostEvents& events, const Pipelines& pipelines, const Legend& legend,
                   const Symbols& symbols) {
  StageTotals totals(events, pipelines, legend, symbols);
  for (const EventIndex index : events.lists().stages) totals.AddRequest(index);
  for (const EventIndex index : events.lists().of_elements) {
    if (IsProduce(events[index])) totals.AddProduce(index);
  }
  return std::move(totals).Finish();
}

}  // namespace stepscope::xprof

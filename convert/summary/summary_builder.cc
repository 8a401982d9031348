#include "convert/summary/summary_builder.h"

namespace stepscope {
namespace {

template <typename Message>
uint32_t Intern(const Message& message, absl::flat_hash_map<std::string, uint32_t>& indices,
                google::protobuf::RepeatedPtrField<Message>& table) {
  const auto [entry, added] = indices.try_emplace(message.SerializeAsString(), table.size());
  if (added) *table.Add() = message;
  return entry->second;
}

}  // namespace

uint32_t SummaryBuilder::IndexOf(const proto::Frame& frame) {
  return Intern(frame, frames_, *summary_.mutable_frames());
}

uint32_t SummaryBuilder::IndexOf(const proto::Producer& producer) {
  return Intern(producer, producers_, *summary_.mutable_producers());
}

proto::PhaseTotals& SummaryBuilder::Totals(proto::Phase phase) {
  for (proto::PhaseTotals& totals : *summary_.mutable_phases()) {
    if (totals.phase() == phase) return totals;
  }
  proto::PhaseTotals& added = *summary_.add_phases();
  added.set_phase(phase);
  return added;
}

void SummaryBuilder::AddCharge(proto::Phase phase, proto::Charge charge) {
  const double ns = charge.ns();
  charge.clear_ns();
  auto& charges = *Totals(phase).mutable_charges();
  const auto [entry, added] =
      charges_.try_emplace({phase, charge.SerializeAsString()}, charges.size());
  if (added) charges.Add(std::move(charge));
  charges[entry->second].set_ns(charges[entry->second].ns() + ns);
}

void SummaryBuilder::DemoteToStartUp() {
  const auto phases = std::exchange(*summary_.mutable_phases(), {});
  charges_.clear();
  for (const proto::PhaseTotals& totals : phases) {
    AddTotals(totals, Totals(proto::START_UP));
    for (const proto::Charge& charge : totals.charges()) AddCharge(proto::START_UP, charge);
  }
  Totals(proto::START_UP).clear_steps();
  summary_.clear_steps();
  summary_.clear_buckets();
  summary_.clear_slow_steps();
}

void AddTotals(const proto::PhaseTotals& from, proto::PhaseTotals& to) {
  to.set_duration_ns(to.duration_ns() + from.duration_ns());
  to.set_steps(to.steps() + from.steps());
  to.set_estimated_ns(to.estimated_ns() + from.estimated_ns());
  to.set_queued_ns(to.queued_ns() + from.queued_ns());
  to.set_cpu_ns(to.cpu_ns() + from.cpu_ns());
  to.set_detail_steps(to.detail_steps() + from.detail_steps());
  AddEventTotals(from.ops(), *to.mutable_ops());
}

void AddEventTotals(const google::protobuf::Map<std::string, proto::EventTotal>& from,
                    google::protobuf::Map<std::string, proto::EventTotal>& to) {
  for (const auto& [name, added] : from) {
    proto::EventTotal& total = to[name];
    total.set_calls(total.calls() + added.calls());
    total.set_self_ns(total.self_ns() + added.self_ns());
  }
}

}  // namespace stepscope

#pragma once

#include <span>
#include <string>

#include "convert/timeline/timeline.h"
#include "protos/summary.pb.h"

namespace stepscope {

using EventTotals = google::protobuf::Map<std::string, proto::EventTotal>;

// Adds the ops of `process` that begin inside `intervals`, each less the ops nested in it.
void AddOps(const Timeline& timeline, uint32_t process, std::span<const Interval> intervals,
            EventTotals& totals);

// Adds all kernels of all devices, collectives included.
void AddKernels(const Timeline& timeline, EventTotals& totals);

}  // namespace stepscope

#include "convert/journal/gpu_readings.h"

namespace stepscope {

void AddGpuReadings(const std::vector<GpuReading>& readings,
                    const std::map<journal::Uuid, int>& ordinals, Timeline& timeline) {
  const Interval window = timeline.window();
  for (const GpuReading& gpu : readings) {
    const auto ordinal = ordinals.find(gpu.uuid);
    const bool is_ranks = ordinals.empty() || ordinal != ordinals.end();
    if (!is_ranks || gpu.reading.time < window.begin || gpu.reading.time >= window.end) continue;
    timeline.counters[{gpu.metric, ordinals.empty() ? gpu.index : ordinal->second}].push_back(
        gpu.reading);
  }
}

}  // namespace stepscope

#include "convert/import/xprof/allocator_events.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "convert/import/common/imported.h"
#include "convert/model/memory_placement.h"
#include "convert/model/warnings.h"

namespace stepscope::xprof {
namespace {

constexpr size_t kMaxAllocators = 1024;
constexpr size_t kMaxAllocatorNameBytes = 100;

struct AllocatorStats {
  std::string_view name;
  std::string_view op;
  std::optional<int> ordinal;
  uint64_t address = 0;
  int64_t bytes = kUnknownBytes;
  int64_t allocated = kUnknownBytes;
  int64_t available = 0;
  int64_t set_aside = 0;  // For programs' temporary values. It is neither allocated nor available.
  int64_t peak = 0;
};

AllocatorStats ParseAllocatorStats(xplane::Stats stats) {
  AllocatorStats parsed;
  for (const xplane::Stat& stat : stats) {
    if (stat.name == "allocator_name") {
      parsed.name = stat.text.substr(0, kMaxAllocatorNameBytes);
    } else if (stat.name == "tf_op") {
      parsed.op = stat.text;
    } else if (stat.name == "addr") {
      parsed.address = stat.integer;
    } else if (stat.name == "index_on_host" || stat.name == "device_ordinal") {
      parsed.ordinal = static_cast<int>(std::min<uint64_t>(stat.integer, INT16_MAX));
    } else if (stat.integer <= kMostBytes) {
      const auto bytes = static_cast<int64_t>(stat.integer);
      if (stat.name == "allocation_bytes") parsed.bytes = bytes;
      if (stat.name == "bytes_allocated") parsed.allocated = bytes;
      if (stat.name == "bytes_available") parsed.available = bytes;
      if (stat.name == "bytes_reserved") parsed.set_aside = bytes;
      if (stat.name == "peak_bytes_in_use") parsed.peak = bytes;
    }
  }
  return parsed;
}

// A GPU's allocator has a name like "GPU_0_bfc".
std::optional<int> OrdinalInName(std::string_view name) {
  int ordinal = 0;
  const bool is_gpu = absl::ConsumePrefix(&name, "GPU_") &&
                      absl::SimpleAtoi(name.substr(0, name.find('_')), &ordinal) && ordinal >= 0;
  return is_gpu ? std::optional(ordinal) : std::nullopt;
}

}  // namespace

void AllocatorEvents::Add(bool allocates, xplane::Stats stats, int64_t thread, Nanos time,
                          Symbols& symbols) {
  AllocatorStats parsed = ParseAllocatorStats(stats);
  // A TPU's frees have no size. Any will do, as the block's own and the total after it are known.
  if (!allocates && parsed.bytes == kUnknownBytes && parsed.allocated != kUnknownBytes)
    parsed.bytes = 1;
  const std::string name = parsed.name.empty() ? absl::StrCat("device:", parsed.ordinal.value_or(0))
                                               : ValidUtf8(parsed.name);
  if (parsed.bytes == kUnknownBytes ||
      (allocators_.size() == kMaxAllocators && !allocators_.contains(name))) {
    ++unreadable_;
    return;
  }
  const auto [entry, added] = allocators_.try_emplace(name);
  Allocator& allocator = entry->second;
  if (added) {
    allocator.name = name;
    allocator.process = 1;
    allocator.device = parsed.ordinal ? parsed.ordinal : OrdinalInName(name);
  }
  // The limit of a host's allocator is only nominal.
  if (allocator.device && parsed.allocated != kUnknownBytes && parsed.available > 0)
    allocator.limit_bytes =
        std::min(parsed.allocated + parsed.set_aside + parsed.available, kMostBytes);
  allocator.lifetime_peak_bytes = std::max(allocator.lifetime_peak_bytes, parsed.peak);
  const SiteId site =
      allocates ? allocator.sites.Intern({.op = symbols.Intern(parsed.op), .thread = thread})
                : kUnknownSite;
  allocator.events.push_back(
      {time, parsed.address, allocates ? parsed.bytes : -parsed.bytes, parsed.allocated, site});
}

void AllocatorEvents::MoveInto(Timeline& timeline) {
  for (auto& [name, allocator] : allocators_) {
    SortRuns(allocator.events, &MemoryEvent::time);
    timeline.allocators.push_back(std::move(allocator));
  }
  PlaceAllocations(timeline, timeline.allocators);
  if (unreadable_ > 0) {
    Warn(timeline.segment, Warning::MEMORY_EVENTS_SKIPPED,
         {.subject = kUnreadableEvents, .count = unreadable_});
  }
}

}  // namespace stepscope::xprof

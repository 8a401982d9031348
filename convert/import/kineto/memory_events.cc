#include "convert/import/kineto/memory_events.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "convert/import/common/imported.h"
#include "convert/model/memory_placement.h"
#include "convert/model/warnings.h"

namespace stepscope::kineto {
namespace {

constexpr size_t kMaxAllocators = 1024;

// The numbers are those of c10::DeviceType. PyTorch calls AMD's GPUs "cuda" too.
std::string NameOfAllocator(int64_t type, int64_t ordinal) {
  if (type == 0) return "cpu";
  const char* name = type == 1 || type == 6 ? "cuda"
                     : type == 12           ? "xpu"
                     : type == 13           ? "mps"
                                            : "device";
  return absl::StrCat(name, ":", ordinal);
}

int64_t TotalIn(const json::Record& event, std::string_view key) {
  const int64_t bytes = event.args.Integer(key).value_or(kUnknownBytes);
  return bytes >= 0 && bytes <= kMostBytes ? bytes : kUnknownBytes;
}

// Early releases wrote no addresses. A free is then taken to be of the latest block of its size.
void MakeUpAddresses(std::vector<MemoryEvent>& events) {
  absl::flat_hash_map<int64_t, uint64_t> alive_of_size;
  for (MemoryEvent& event : events) {
    if (event.address != 0 || event.bytes == 0) continue;
    const auto size = static_cast<uint64_t>(std::abs(event.bytes));
    uint64_t& alive = alive_of_size[std::abs(event.bytes)];
    if (event.bytes > 0) ++alive;
    event.address = size << 24 ^ alive;
    if (event.bytes < 0 && alive > 0) --alive;
  }
}

StackId StackAt(const Timeline& timeline, uint32_t process, int64_t thread, Nanos time) {
  for (const Track& track : timeline.threads) {
    if (track.process != process || track.id != thread) continue;
    const auto later = std::ranges::upper_bound(track.samples, time, {}, &Sample::time);
    if (later != track.samples.begin()) return later[-1].stack;
  }
  return kNoStack;
}

}  // namespace

void MemoryEvents::Add(const json::Record& event, std::pair<int64_t, int64_t> thread,
                       std::optional<Nanos> time) {
  const std::optional<int64_t> bytes = event.args.Integer("Bytes");
  const int64_t type = event.args.Integer("Device Type").value_or(0);
  const int64_t ordinal =
      type == 0 ? 0
                : std::clamp<int64_t>(event.args.Integer("Device Id").value_or(0), 0, INT16_MAX);
  const std::tuple key(thread.first, type, ordinal);
  if (!time || time <= 0 || !bytes || bytes > kMostBytes || bytes < -kMostBytes ||
      (allocators_.size() == kMaxAllocators && !allocators_.contains(key))) {
    ++unreadable_;
    return;
  }
  Gathered& gathered = allocators_[key];
  Allocator& allocator = gathered.allocator;
  const int64_t allocated = TotalIn(event, "Total Allocated");
  // The CPU's allocator has no cache, and says that it has reserved nothing.
  const int64_t reserved = type == 0 ? kUnknownBytes : TotalIn(event, "Total Reserved");
  if (event.fields["name"] != "[memory]") {
    allocator.failures.push_back({*time, std::abs(*bytes), allocated, reserved});
    gathered.failed_threads.push_back(thread.second);
    return;
  }
  allocator.events.push_back(
      {.time = *time,
       .address = static_cast<uint64_t>(event.args.Integer("Addr").value_or(0)),
       .bytes = *bytes,
       .allocated = allocated,
       .site = bytes > 0 ? allocator.sites.Intern({.thread = thread.second}) : kUnknownSite,
       .reserved_kib = static_cast<uint32_t>(std::clamp<int64_t>(reserved >> 10, 0, UINT32_MAX))});
}

void MemoryEvents::MoveInto(Nanos base, Timeline& timeline) {
  for (auto& [key, gathered] : allocators_) {
    const auto [pid, type, ordinal] = key;
    Allocator& allocator = gathered.allocator;
    allocator.name = NameOfAllocator(type, ordinal);
    if (type != 0) allocator.device = static_cast<int>(ordinal);
    allocator.process = 1;
    for (const proto::Process& process : timeline.segment.processes()) {
      if (process.pid() == pid) allocator.process = process.serial();
    }
    for (MemoryEvent& event : allocator.events) event.time = std::min(event.time + base, kLatest);
    SortRuns(allocator.events, &MemoryEvent::time);
    MakeUpAddresses(allocator.events);
    for (size_t i = 0; i < allocator.failures.size(); ++i) {
      AllocationFailure& failure = allocator.failures[i];
      failure.time = std::min(failure.time + base, kLatest);
      failure.stack =
          StackAt(timeline, allocator.process, gathered.failed_threads[i], failure.time);
    }
    std::ranges::stable_sort(allocator.failures, {}, &AllocationFailure::time);
    timeline.allocators.push_back(std::move(allocator));
  }
  PlaceAllocations(timeline, timeline.allocators);
  if (unreadable_ > 0) {
    Warn(timeline.segment, Warning::MEMORY_EVENTS_SKIPPED,
         {.subject = kUnreadableEvents, .count = unreadable_});
  }
}

}  // namespace stepscope::kineto

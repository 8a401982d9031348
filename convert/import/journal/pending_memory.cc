#include "convert/import/journal/pending_memory.h"

#include <algorithm>
#include <utility>

#include "convert/model/memory_placement.h"

namespace stepscope {
namespace {

using journal::MemoryOp;

// The exception for a failed allocation reaches the top of the program within this time.
constexpr Nanos kLongestUnwinding = 120 * kSecond;

int64_t SizeInRecord(uint64_t bytes) {
  return static_cast<int64_t>(std::min<uint64_t>(bytes, kMostBytes));
}

// An error's message rounds the size, if it has one.
bool IsErrorOf(const AllocationFailure& failure, const MemoryRecord& error) {
  const int64_t bytes = SizeInRecord(error.body.bytes);
  return error.time - failure.time < kLongestUnwinding &&
         (bytes == 0 || (bytes <= 2 * failure.bytes && failure.bytes <= 2 * bytes));
}

}  // namespace

// Makes one allocator of a segment.
class PendingMemory::Cutter {
 public:
  Cutter(Left& left, std::string name, uint32_t process)
      : left_(left),
        allocator_{.name = std::move(name),
                   .process = process,
                   .device = left.device,
                   .start_bytes = left.allocated,
                   .start_reserved_bytes = left.reserved} {}

  const Left& left() const { return left_; }
  std::vector<AllocationFailure>& failures() { return allocator_.failures; }

  void Add(const ThreadRecord& record) {
    const journal::MemoryBody& body = record.body;
    const int64_t bytes = SizeInRecord(body.bytes);
    left_.allocated = SizeInRecord(body.allocated);
    left_.reserved = SizeInRecord(body.reserved);
    MemoryEvent event{.time = record.time,
                      .allocated = left_.allocated,
                      .reserved_kib = static_cast<uint32_t>(
                          std::min<int64_t>(left_.reserved / 1024, UINT32_MAX))};
    const bool is_of_block = body.op <= MemoryOp::kLabel && body.address != 0 && bytes > 0;
    if (is_of_block) {
      event.address = body.address;
      event.bytes = body.op == MemoryOp::kFree ? -bytes : bytes;
      ListIfOlder(body.address);
    }
    if (is_of_block && body.op == MemoryOp::kLabel) return Label(event, MemoryKind{body.kind});
    if (body.op == MemoryOp::kReading && bytes > 0) left_.limit = bytes;
    if (event.bytes < 0) alive_.erase(body.address);
    if (event.bytes > 0) {
      AllocationSite site{
          .stack = record.stack, .thread = record.tid, .sampled = body.sampled != 0};
      if (left_.input_stacks.contains(site.stack)) site.kind = proto::MemoryHolder::INPUTS;
      event.site = allocator_.sites.Intern(site);
      alive_[body.address] = allocator_.events.size();
    }
    allocator_.events.push_back(event);
    if (body.op == MemoryOp::kFail) AddFailure(record);
  }

  AllocationFailure& AddFailure(const MemoryRecord& record) {
    return allocator_.failures.emplace_back(
        AllocationFailure{.time = record.time,
                          .bytes = SizeInRecord(record.body.bytes),
                          .allocated = left_.allocated,
                          .reserved = left_.reserved > 0 ? left_.reserved : kUnknownBytes,
                          .stack = record.stack});
  }

  // The blocks that outlive the segment are summed, so that a leak does not make segments grow.
  Allocator Finish(const Timeline& timeline) && {
    allocator_.limit_bytes = left_.limit;
    std::erase_if(left_.bytes_of_site, [](const auto& entry) { return entry.second <= 0; });
    for (const auto& [site, bytes] : left_.bytes_of_site)
      allocator_.at_start.push_back({0, bytes, allocator_.sites.Intern(left_.sites[site])});
    PlaceAllocations(timeline, {&allocator_, 1});
    for (size_t i = 0; i < allocator_.events.size(); ++i) {
      const MemoryEvent& event = allocator_.events[i];
      const auto alive = event.bytes > 0 ? alive_.find(event.address) : alive_.end();
      if (alive == alive_.end() || alive->second != i) continue;
      const SiteId site = left_.sites.Intern(allocator_.sites[event.site]);
      left_.blocks[event.address] = {event.address, event.bytes, site};
      int64_t& of_site = left_.bytes_of_site[site];
      of_site = std::min(of_site + event.bytes, kMostBytes);
    }
    return std::move(allocator_);
  }

 private:
  // Lists a block of an earlier segment on its own, as this one frees or replaces it.
  void ListIfOlder(uint64_t address) {
    const auto older = left_.blocks.extract(address);
    if (!older) return;
    const MemoryBlock& block = older.mapped();
    left_.bytes_of_site[block.site] -= block.bytes;
    allocator_.at_start.push_back(
        {address, block.bytes, allocator_.sites.Intern(left_.sites[block.site])});
  }

  // A label holds from the block's allocation on. An older block is allocated anew.
  void Label(MemoryEvent event, MemoryKind kind) {
    const auto [alive, added] = alive_.try_emplace(event.address, allocator_.events.size());
    if (added) {
      const std::vector<MemoryBlock>& older = allocator_.at_start;
      if (!older.empty() && older.back().address == event.address) event.site = older.back().site;
      allocator_.events.push_back(event);
    }
    MemoryEvent& allocation = allocator_.events[alive->second];
    AllocationSite site = allocator_.sites[allocation.site];
    site.kind = kind;
    site.sampled = false;
    allocation.site = allocator_.sites.Intern(site);
    allocation.bytes = event.bytes;
    if (kind == proto::MemoryHolder::INPUTS && site.stack != kNoStack)
      left_.input_stacks.insert(site.stack);
  }

  Left& left_;
  Allocator allocator_;
  absl::flat_hash_map<uint64_t, size_t> alive_;  // The events that allocated them.
};

// A framework's tracer keeps its events on the heap, under the stacks of the job's ops. They are
// the blocks that are made while it runs, and freed as we stop it.
void PendingMemory::DropBlocksOfTracers(uint32_t process, const Timeline& timeline) {
  std::vector<Interval> switches;
  int64_t switching_thread = 0;
  for (const Track& thread : timeline.threads) {
    if (thread.process != process) continue;
    for (const SpanIndex span : thread.spans.indices()) {
      if (thread.spans.kind(span) != SpanKind::kOverhead) continue;
      switches.push_back(thread.spans.interval(span));
      switching_thread = thread.id;
    }
  }
  if (switches.empty()) return;
  switches = Union(std::move(switches));
  absl::flat_hash_map<std::pair<TextId, uint64_t>, ThreadRecord*> allocations;
  absl::flat_hash_set<const ThreadRecord*> dropped;
  for (ThreadRecord& record : records_) {
    const std::pair block(record.allocator, record.body.address);
    if (record.body.op == MemoryOp::kAllocate) allocations[block] = &record;
    if (record.body.op != MemoryOp::kFree) continue;
    const auto allocation = allocations.extract(block);
    const auto during = Overlapping(switches, {record.time, record.time + 1});
    if (!allocation || during.empty() || record.tid != switching_thread) continue;
    const auto started = during.begin() - (during.begin() != switches.begin() ? 1 : 0);
    const ThreadRecord* made = allocation.mapped();
    if (made->time >= started->begin && made->body.bytes == record.body.bytes)
      dropped.insert({made, &record});
  }
  std::map<TextId, uint64_t> tracers_bytes;
  std::vector<ThreadRecord> kept;
  for (const ThreadRecord& record : records_) {
    uint64_t& bytes = tracers_bytes[record.allocator];
    if (dropped.contains(&record)) {
      bytes += record.body.op == MemoryOp::kAllocate ? record.body.bytes : -record.body.bytes;
    } else {
      kept.emplace_back(record).body.allocated -= std::min(bytes, record.body.allocated);
    }
  }
  records_ = std::move(kept);
}

void PendingMemory::CutInto(uint32_t process, Timeline& timeline) {
  const Interval extent = timeline.extent();
  std::map<TextId, Cutter> cutters;
  const auto cutter_of = [&](TextId name, std::optional<int> device) -> Cutter& {
    const auto [left, added] = allocators_.try_emplace(name);
    if (added) left->second.device = device;
    return cutters.try_emplace(name, left->second, timeline.symbols->text(name), process)
        .first->second;
  };
  const auto cutter_for = [&](const MemoryRecord& record) -> Cutter& {
    const int device = record.body.device;
    return cutter_of(record.allocator, device >= 0 ? std::optional(device) : std::nullopt);
  };
  for (const auto& [name, left] : allocators_) cutter_of(name, left.device);

  // The last error is that of the latest failure. With none, it is of the fullest device or the
  // heap.
  const auto add_error = [&](const MemoryRecord& error) {
    const bool is_fatal = error.body.op == MemoryOp::kFatalError;
    AllocationFailure* latest = nullptr;
    Cutter* fullest = nullptr;
    for (auto& [name, cutter] : cutters) {
      if (cutter.left().device && error.body.device >= 0 &&
          (fullest == nullptr || cutter.left().allocated > fullest->left().allocated)) {
        fullest = &cutter;
      }
      if (cutter.failures().empty()) continue;
      AllocationFailure& failure = cutter.failures().back();
      failure.outcome = proto::MemoryFailure::SURVIVED;
      if (IsErrorOf(failure, error) && (latest == nullptr || failure.time > latest->time))
        latest = &failure;
    }
    if (!is_fatal) return;
    if (latest == nullptr)
      latest = &(fullest != nullptr ? *fullest : cutter_for(error)).AddFailure(error);
    latest->outcome = proto::MemoryFailure::FATAL;
    if (latest->stack == kNoStack) latest->stack = error.stack;
  };

  // Each thread's records are read apart, and the clock's mapping may shift between two readings.
  std::ranges::stable_sort(records_, {}, &MemoryRecord::ticks);
  DropBlocksOfTracers(process, timeline);
  auto record = records_.begin();
  for (Nanos now = extent.begin; record != records_.end() && record->time <= extent.end; ++record) {
    now = record->time = std::max(now, record->time);
    if (record->body.op >= MemoryOp::kFatalError) {
      add_error(*record);
    } else {
      cutter_for(*record).Add(*record);
    }
  }
  records_.erase(records_.begin(), record);
  for (auto& [name, cutter] : cutters)
    timeline.allocators.push_back(std::move(cutter).Finish(timeline));
}

}  // namespace stepscope

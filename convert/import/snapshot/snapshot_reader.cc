#include "convert/import/snapshot/snapshot_reader.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "convert/import/common/file_names.h"
#include "convert/import/common/imported.h"
#include "convert/import/snapshot/snapshot_folder.h"
#include "convert/model/memory_placement.h"
#include "convert/model/warnings.h"

namespace stepscope {
namespace {

constexpr int kPinnedMemory = -1;  // In place of a device's ordinal.
constexpr int kMaxSnapshotDevices = 1024;

class SnapshotBuilder {
 public:
  SnapshotBuilder(const pickle::Document& document, snapshot::SnapshotFolder& folder)
      : document_(document), folder_(folder) {}

  // Until PyTorch 2.0, a snapshot was only the list of its segments.
  void Add(pickle::Value root) {
    AddSegments(root.kind == pickle::Kind::kList ? root : document_.Get(root, "segments"), false);
    AddSegments(document_.Get(root, "host_segments"), true);
    const pickle::Items traces = document_.list(document_.Get(root, "device_traces"));
    for (int i = 0; i < std::min<int64_t>(std::ssize(traces), kMaxSnapshotDevices); ++i)
      AddTrace(i, traces[i]);
    AddTrace(kPinnedMemory, document_.Get(root, "host_traces"));
  }

  void MoveInto(Timeline& timeline) && {
    for (auto& [ordinal, device] : devices_) {
      const int64_t thinned = device.history.thinned_events();
      unreadable_ += device.history.unreadable_entries();
      Allocator allocator{.name = "pinned", .process = 1};
      if (ordinal != kPinnedMemory) {
        allocator.name = absl::StrCat("cuda:", ordinal);
        allocator.device = ordinal;
      }
      std::move(device.history).Finish(std::move(device.state), allocator);
      if (allocator.events.empty() && allocator.failures.empty() && allocator.start_bytes == 0 &&
          allocator.start_reserved_bytes == 0) {
        continue;
      }
      CopySites(allocator);
      timeline.allocators.push_back(std::move(allocator));
      if (thinned > 0)
        Warn(timeline.segment, Warning::MEMORY_EVENTS_SKIPPED,
             {.subject = kShortLivedEvents, .count = thinned});
    }
    if (unreadable_ > 0)
      Warn(timeline.segment, Warning::MEMORY_EVENTS_SKIPPED,
           {.subject = kUnreadableEvents, .count = unreadable_});
  }

 private:
  struct DeviceMemory {
    snapshot::History history;
    snapshot::FinalState state;
  };

  // Returns kUnknownBytes unless the dictionary has a size under that key.
  int64_t SizeAt(pickle::Value dictionary, std::string_view key) const {
    const int64_t bytes = document_.Get(dictionary, key).integer().value_or(kUnknownBytes);
    return bytes >= 0 && bytes <= kMostBytes ? bytes : kUnknownBytes;
  }
  uint64_t AddressAt(pickle::Value dictionary, uint64_t otherwise) const {
    return document_.Get(dictionary, "address").integer().value_or(otherwise);
  }

  void AddTrace(int ordinal, pickle::Value trace) {
    if (!document_.list(trace).empty()) devices_[ordinal].history = folder_.TakeHistory(trace);
  }

  void AddSegments(pickle::Value segments, bool pinned) {
    for (const pickle::Value segment : document_.list(segments)) {
      const int64_t total = SizeAt(segment, "total_size");
      const int64_t ordinal = document_.Get(segment, "device").integer().value_or(0);
      if (total == kUnknownBytes || (!pinned && (ordinal < 0 || ordinal >= kMaxSnapshotDevices))) {
        ++unreadable_;
        continue;
      }
      snapshot::FinalState& state =
          devices_[pinned ? kPinnedMemory : static_cast<int>(ordinal)].state;
      state.reserved_bytes = std::min(state.reserved_bytes + total, kMostBytes);
      const pickle::Items blocks = document_.list(document_.Get(segment, "blocks"));
      if (blocks.empty()) {
        const int64_t used = std::max<int64_t>(0, SizeAt(segment, "allocated_size"));
        state.unlisted_bytes = std::min(state.unlisted_bytes + used, kMostBytes);
      }
      uint64_t address = AddressAt(segment, 0);
      for (const pickle::Value block : blocks) address = AddBlock(block, address, state);
    }
  }

  // Old blocks have no address, but follow each other. Returns the address after this one.
  uint64_t AddBlock(pickle::Value block, uint64_t address, snapshot::FinalState& state) {
    const int64_t bytes = SizeAt(block, "size");
    if (bytes == kUnknownBytes) {
      ++unreadable_;
      return address;
    }
    address = AddressAt(block, address);
    if (absl::StartsWith(document_.text(document_.Get(block, "state")), "active")) {
      // Before PyTorch 2.1, a block had its frames in a list of its uses.
      const pickle::Items uses = document_.list(document_.Get(block, "history"));
      const pickle::Value frames = document_.Get(uses.empty() ? block : uses[0], "frames");
      state.blocks.push_back(
          {address, bytes, folder_.SiteOf(frames, document_.Get(block, "category"))});
      state.largest_free_block = std::max<int64_t>(state.largest_free_block, 0);
    } else {
      state.largest_free_block = std::max(state.largest_free_block, bytes);
    }
    return address + bytes;
  }

  void CopySites(Allocator& allocator) const {
    const auto copy = [&](SiteId& site) {
      if (site != kUnknownSite) site = allocator.sites.Intern(folder_.sites()[site]);
    };
    for (MemoryBlock& block : allocator.at_start) copy(block.site);
    for (MemoryEvent& event : allocator.events) copy(event.site);
  }

  const pickle::Document& document_;
  snapshot::SnapshotFolder& folder_;
  std::map<int, DeviceMemory> devices_;
  int64_t unreadable_ = 0;
};

Interval ExtentOfSnapshot(const Timeline& timeline) {
  Interval extent{kForever, 0};
  const auto add = [&](const auto& items) {
    if (!items.empty()) extent = extent.Hull({items.front().time - 1, items.back().time + 1});
  };
  for (const Allocator& allocator : timeline.allocators) {
    add(allocator.events);
    add(allocator.failures);
  }
  return extent.empty() ? Interval{0, 1} : extent;
}

// The file's own memory is freed before the analysis begins.
absl::Status ReadAllocators(TraceSource& file, Timeline& timeline) {
  pickle::Document document;
  snapshot::SnapshotFolder folder(document, *timeline.symbols);
  ASSIGN_OR_RETURN(root, pickle::Read(file.stream(), document, &folder));
  SnapshotBuilder builder(document, folder);
  builder.Add(root);
  std::move(builder).MoveInto(timeline);
  if (!timeline.allocators.empty()) return absl::OkStatus();
  if (document.Get(root, "segments").kind == pickle::Kind::kList)
    return Refuse(file.path(), " is a memory snapshot of a process that had allocated nothing");
  return absl::NotFoundError(
      absl::StrCat(file.path().string(), " is a pickle, but not a memory snapshot of PyTorch"));
}

}  // namespace

FormatMatch MatchSnapshot(std::string_view start) {
  if (!pickle::LooksLikePickle(start)) return FormatMatch::kNo;
  const auto has = [&](const char* key) { return absl::StrContains(start, key); };
  return has("device_traces") || (has("total_size") && has("allocated_size"))
             ? FormatMatch::kCertain
             : FormatMatch::kPossible;
}

absl::StatusOr<Timeline> ReadSnapshot(TraceSource& file, std::shared_ptr<Symbols> symbols) {
  Timeline timeline = ImportedTimeline("PyTorch's memory snapshot", std::move(symbols));
  RETURN_IF_ERROR(ReadAllocators(file, timeline));
  proto::Segment& segment = timeline.segment;
  segment.set_snapshot(true);
  segment.set_rank(RankInName(file.path()).value_or(0));
  timeline.SetExtent(ExtentOfSnapshot(timeline));
  proto::Process& process = *segment.add_processes();
  process.set_serial(1);
  process.set_begin_ns(timeline.extent().begin);
  process.set_end_ns(timeline.extent().end);
  const auto all = [&](auto holds) { return std::ranges::all_of(timeline.allocators, holds); };
  if (all([](const Allocator& allocator) { return allocator.events.empty(); }))
    Warn(segment, Warning::SNAPSHOT_WITHOUT_HISTORY);
  if (all([](const Allocator& allocator) { return allocator.sites.size() == 1; }))
    Warn(segment, Warning::SNAPSHOT_WITHOUT_STACKS);
  PlaceAllocations(timeline, timeline.allocators);
  return timeline;
}

}  // namespace stepscope

#include "convert/analysis/summary/memory_totals.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "convert/analysis/steps/schedule.h"
#include "convert/analysis/summary/buckets.h"
#include "convert/analysis/summary/malloc_gaps.h"
#include "convert/analysis/summary/memory_merging.h"
#include "convert/analysis/threads/stack_facts.h"
#include "convert/model/memory_placement.h"
#include "convert/model/memory_replay.h"

namespace stepscope {
namespace {

constexpr size_t kMostHolders = 48;
// A moment that was asked for is not stored, so it can have as many as a flame graph has room for.
constexpr size_t kMostHoldersOnRequest = 1000;
// At the ends of steps, only as many are kept as it takes to find what grows.
constexpr size_t kMostChangingHolders = 12;
constexpr size_t kMostLastingHolders = 4;
constexpr int64_t kCourseSlices = 96;

// One unbroken part of a step or a phase, on the host.
struct Stretch {
  Interval interval;
  const Period* period = nullptr;
  bool counts = true;  // It is among the steps that were asked for.
};

// The stretches are in order of their ends. An event belongs to the first that has not yet ended.
std::vector<Stretch> StretchesOf(const Timeline& timeline, const Schedule& schedule,
                                 StepRange steps) {
  static const Period& whole = *new Period();
  const Interval wanted = ExtentOf(schedule, steps);
  std::vector<Stretch> stretches;
  for (const Period& period : schedule.periods) {
    for (const Interval part : period.on_host.empty() ? period.parts : period.on_host) {
      const bool counts = period.is_step() ? steps.Contains(period.number)
                                           : !wanted.Intersect(part).empty() || steps.is_all();
      stretches.push_back({part, &period, counts});
    }
  }
  if (stretches.empty()) stretches.push_back({timeline.extent(), &whole});
  std::ranges::stable_sort(stretches, {}, [](const Stretch& each) { return each.interval.end; });
  return stretches;
}

// Names the holders of one segment.
class HolderNamer {
 public:
  HolderNamer(Symbols& symbols, SummaryBuilder& builder)
      : symbols_(symbols), stacks_(symbols), builder_(builder) {}

  StackId PathOf(StackId stack) { return stacks_.Read(stack).path; }

  // A framework's own layers, such as Linear, say less than the module that has them.
  TextId ModuleOf(StackId leaf) {
    const auto [entry, added] = modules_.try_emplace(leaf, kNoText);
    for (StackId stack = leaf; added && stack != kNoStack; stack = symbols_.caller(stack)) {
      const Frame frame = symbols_.leaf(stack);
      if (symbols_.text(frame.file) == kNativeThreadFile) break;
      std::string_view name = symbols_.text(frame.function);
      if (!absl::ConsumeSuffix(&name, ".forward")) continue;
      const bool is_built_in = OriginOf(symbols_.text(frame.file)) == Origin::kFramework;
      if (entry->second == kNoText || !is_built_in) entry->second = symbols_.Intern(name);
      if (!is_built_in) break;
    }
    return entry->second;
  }

  void Write(StackId path, google::protobuf::RepeatedField<uint32_t>& frames) {
    const auto [entry, added] = paths_.try_emplace(path);
    if (added) {
      for (const Frame& frame : symbols_.Frames(path))
        entry->second.push_back(builder_.IndexOf(symbols_.Stored(frame)));
    }
    frames.Add(entry->second.begin(), entry->second.end());
  }

  uint64_t FingerprintOf(StackId path) {
    const auto [entry, added] = fingerprints_.try_emplace(path, 0);
    for (StackId stack = path; added && stack != kNoStack; stack = symbols_.caller(stack)) {
      const Frame& frame = symbols_.leaf(stack);
      entry->second = Fingerprint(symbols_.text(frame.function), entry->second + frame.line);
    }
    return entry->second;
  }

  const std::string& text(TextId id) const { return symbols_.text(id); }

 private:
  Symbols& symbols_;
  StackReader stacks_;
  SummaryBuilder& builder_;
  absl::flat_hash_map<StackId, TextId> modules_;
  absl::flat_hash_map<StackId, uint64_t> fingerprints_;
  absl::flat_hash_map<StackId, std::vector<uint32_t>> paths_;
};

// Replays the events twice: to choose the moments that are worth keeping, and to describe them.
class AllocatorTally {
 public:
  AllocatorTally(const Allocator& allocator, const std::vector<Stretch>& stretches,
                 HolderNamer& namer)
      : allocator_(allocator), stretches_(stretches), namer_(namer) {}

  proto::AllocatorTotals Run(bool follows_steps, bool rests_on_malloc, Interval with_no_steps) && {
    totals_.set_name(allocator_.name);
    totals_.set_process(allocator_.process);
    if (allocator_.device) totals_.set_device(*allocator_.device);
    totals_.set_limit_bytes(allocator_.limit_bytes);
    totals_.set_lifetime_peak_bytes(allocator_.lifetime_peak_bytes);
    Survey();
    if (surveys_.empty()) return std::move(totals_);
    totals_.set_start_bytes(surveys_.front().begin.bytes);
    ChoosePeaks();
    if (follows_steps) ChooseBuckets();
    if (!with_no_steps.empty()) ChooseFloors(with_no_steps);
    if (rests_on_malloc) ReserveGaps();
    ChooseFailure();
    wanted_.push_back({surveys_.back().end, Detail::kAll, totals_.mutable_at_end()});
    Describe();
    return std::move(totals_);
  }

  proto::MemoryPeak At(Nanos time, int slices) && {
    Survey();
    MemoryReplay replay(allocator_);
    replay.AdvanceTo(time - 1);
    Point point{.applied = replay.applied(), .time = time};
    while (!replay.done() && replay.next().time == time) {
      replay.Advance();
      if (replay.allocated() > point.bytes) point = {replay.allocated(), replay.applied(), time};
    }
    // An event at the very end of a stretch belongs to it, and any other moment there to the next.
    const auto survey = std::ranges::lower_bound(
        surveys_.begin(), surveys_.end() - 1, point.bytes >= 0 ? time : time + 1, {},
        [](const StretchSurvey& each) { return each.end.time; });
    point.period = survey->end.period;
    proto::MemoryPeak found;
    most_holders_ = kMostHoldersOnRequest;
    wanted_.push_back({point, Detail::kAll, found.mutable_moment()});
    Describe();
    TraceCourse(*survey, slices, *found.mutable_course());
    return found;
  }

 private:
  // The state after some events.
  struct Point {
    int64_t bytes = -1;
    size_t applied = 0;
    Nanos time = 0;
    const Period* period = nullptr;
  };
  struct StretchSurvey {
    int64_t Rise(const Point& top) const {
      return std::max<int64_t>(0, top.bytes - std::max(begin.bytes, end.bytes));
    }

    Point begin, peak, exact_peak, end;
  };
  enum class Detail : uint8_t { kKinds, kGrowth, kAll };
  struct Wanted {
    Point point;
    Detail detail;
    proto::MemoryMoment* moment;
    const StretchSurvey* around = nullptr;  // Set if transient bytes are wanted.
  };

  void Survey() {
    MemoryReplay replay(allocator_);
    for (const Stretch& stretch : stretches_) {
      StretchSurvey survey;
      const auto here = [&](Nanos time) {
        return Point{replay.allocated(), replay.applied(), time, stretch.period};
      };
      const auto visit = [&](Nanos time) {
        if (replay.allocated() > survey.peak.bytes) survey.peak = here(time);
        if (replay.allocated() > survey.exact_peak.bytes &&
            IsNearlyExact(replay.allocated(), replay.estimated())) {
          survey.exact_peak = here(time);
        }
        if (stretch.counts && replay.reserved() > totals_.peak_reserved_bytes())
          totals_.set_peak_reserved_bytes(replay.reserved());
      };
      survey.begin = here(stretch.interval.begin);
      visit(stretch.interval.begin);
      const Nanos end = &stretch == &stretches_.back() ? kForever : stretch.interval.end;
      while (!replay.done() && replay.next().time <= end) {
        const Nanos time = replay.next().time;
        replay.Advance();
        visit(time);
      }
      survey.end = here(stretch.interval.end);
      if (stretch.counts) surveys_.push_back(survey);
      if (stretch.period->phase == proto::STEADY && stretch.counts)
        (*totals_.mutable_rises())[BinOf(survey.Rise(survey.peak))] += 1;
    }
  }

  // malloc does not say what it has reserved, but the addresses of a step's tensors show it. The
  // first step is unlike the others: glibc maps each size until it has once been freed, so tensors
  // move from mappings, which it returns, to the heap. That would look like gaps.
  void ReserveGaps() {
    for (const StretchSurvey& survey : surveys_) {
      if (!survey.end.period->is_step() || survey.end.period->number == 0) continue;
      const auto events =
          std::span(allocator_.events)
              .subspan(survey.begin.applied, survey.end.applied - survey.begin.applied);
      const int64_t reserved = survey.peak.bytes + MallocGaps(events, allocator_.sites);
      totals_.set_peak_reserved_bytes(
          std::max(totals_.peak_reserved_bytes(), std::min(reserved, kMostBytes)));
      RaiseMallocNeeds(MallocNeeds(events, allocator_.sites), totals_);
    }
  }

  void ChoosePeaks() {
    std::map<proto::Phase, std::pair<const StretchSurvey*, const StretchSurvey*>> highest;
    for (const StretchSurvey& survey : surveys_) {
      auto& [any, exact] =
          highest.try_emplace(survey.peak.period->phase, &survey, &survey).first->second;
      if (survey.peak.bytes > any->peak.bytes) any = &survey;
      if (survey.exact_peak.bytes > exact->exact_peak.bytes) exact = &survey;
    }
    for (const auto& [phase, surveys] : highest) {
      const auto [any, exact] = surveys;
      AddPeak(*any, any->peak);
      const bool is_same = exact == any && any->exact_peak.applied == any->peak.applied;
      if (exact->exact_peak.bytes > 0 && !is_same) AddPeak(*exact, exact->exact_peak);
    }
  }

  void AddPeak(const StretchSurvey& survey, const Point& point) {
    proto::MemoryPeak& peak = *totals_.add_peaks();
    peak.set_rise_bytes(survey.Rise(point));
    wanted_.push_back({point, Detail::kAll, peak.mutable_moment(), &survey});
    courses_.emplace_back(&survey, &peak);
  }

  void ChooseBuckets() {
    std::vector<const StretchSurvey*> steps;
    for (const StretchSurvey& survey : surveys_) {
      if (survey.end.period->is_step()) steps.push_back(&survey);
    }
    if (steps.empty()) return;
    const auto number_of = [](const StretchSurvey* step) { return step->end.period->number; };
    const auto [first, last] = std::ranges::minmax(steps, {}, number_of);
    totals_.set_stride(StrideFor(number_of(first), number_of(last)));
    std::map<int64_t, std::pair<Point, Point>> buckets;
    for (const StretchSurvey* step : steps) {
      auto& [floor, ceiling] =
          buckets.try_emplace(number_of(step) / totals_.stride(), step->end, step->peak)
              .first->second;
      if (step->end.bytes < floor.bytes) floor = step->end;
      if (step->peak.bytes > ceiling.bytes) ceiling = step->peak;
    }
    for (const auto& [index, points] : buckets) {
      proto::MemoryBucket& bucket = *totals_.add_buckets();
      bucket.set_index(index);
      wanted_.push_back({points.first, Detail::kGrowth, bucket.mutable_floor()});
      wanted_.push_back({points.second, Detail::kKinds, bucket.mutable_ceiling()});
    }
  }

  void ChooseFloors(Interval extent) {
    const Nanos width = SliceFor(extent.begin, extent.end - 1);
    totals_.set_slice_ns(width);
    MemoryReplay replay(allocator_);
    const auto here = [&](Nanos time) {
      return Point{replay.allocated(), replay.applied(), time, stretches_.front().period};
    };
    for (Nanos begin = extent.begin, end = 0; begin < extent.end; begin = end) {
      end = std::min((begin / width + 1) * width, extent.end);
      replay.AdvanceTo(begin);
      Point floor = here(begin);
      while (!replay.done() && replay.next().time < end) {
        const Nanos time = std::max(begin, replay.next().time);
        replay.Advance();
        if (replay.allocated() < floor.bytes) floor = here(time);
      }
      wanted_.push_back({floor, Detail::kGrowth, totals_.add_floors()});
    }
  }

  void ChooseFailure() {
    const AllocationFailure* last = nullptr;
    const Period* period = nullptr;
    for (const AllocationFailure& failure : allocator_.failures) {
      const auto stretch =
          std::ranges::lower_bound(stretches_.begin(), stretches_.end() - 1, failure.time, {},
                                   [](const Stretch& each) { return each.interval.end; });
      if (!stretch->counts) continue;
      totals_.set_failures(totals_.failures() + 1);
      std::tie(last, period) = std::pair(&failure, stretch->period);
    }
    if (last == nullptr) return;
    proto::MemoryFailure& failure = *totals_.mutable_last_failure();
    failure.set_bytes(last->bytes);
    failure.set_outcome(last->outcome);
    failure.set_module(namer_.text(namer_.ModuleOf(last->stack)));
    namer_.Write(namer_.PathOf(last->stack), *failure.mutable_path());
    if (last->device_free != kUnknownBytes) failure.set_device_free_bytes(last->device_free);
    if (last->largest_free_block != kUnknownBytes)
      failure.set_largest_free_block_bytes(last->largest_free_block);
    failure.mutable_moment()->set_reserved_bytes(std::max<int64_t>(0, last->reserved));
    const auto later = std::ranges::find_if(
        allocator_.events, [&](const MemoryEvent& event) { return event.time > last->time; });
    const auto applied = static_cast<size_t>(later - allocator_.events.begin());
    wanted_.push_back({{0, applied, last->time, period}, Detail::kAll, failure.mutable_moment()});
  }

  void Describe() {
    SortRuns(wanted_, [](const Wanted& each) { return each.point.applied; });
    auto wanted = wanted_.begin();
    for (MemoryReplay replay(allocator_); true; replay.Advance()) {
      for (; wanted != wanted_.end() && wanted->point.applied == replay.applied(); ++wanted)
        DescribeMoment(replay, *wanted);
      for (const auto& [survey, peak] : courses_) FollowCourse(replay, *survey, *peak);
      if (replay.done()) break;
    }
  }

  static void SetTotals(const MemoryReplay& replay, Nanos time, proto::MemoryMoment& moment) {
    moment.set_time_ns(time);
    moment.set_allocated_bytes(replay.allocated());
    if (moment.reserved_bytes() == 0) moment.set_reserved_bytes(replay.reserved());
    moment.set_estimated_bytes(replay.estimated());
    const auto bytes = replay.BytesByKind();
    moment.mutable_kind_bytes()->Assign(bytes.begin(), bytes.end());
  }

  void FollowCourse(const MemoryReplay& replay, const StretchSurvey& survey,
                    proto::MemoryPeak& peak) const {
    if (replay.applied() < survey.begin.applied || replay.applied() > survey.end.applied) return;
    const Interval extent{survey.begin.time, std::max(survey.begin.time, survey.end.time)};
    const Nanos time =
        replay.applied() == survey.begin.applied
            ? extent.begin
            : std::clamp(allocator_.events[replay.applied() - 1].time, extent.begin, extent.end);
    const auto slice_of = [&](Nanos at) {
      return (at - extent.begin) / (extent.length() / kCourseSlices + 1);
    };
    auto& course = *peak.mutable_course();
    if (course.empty() || slice_of(course.rbegin()->time_ns()) < slice_of(time)) {
      SetTotals(replay, time, *course.Add());
    } else if (replay.allocated() > course.rbegin()->allocated_bytes()) {
      course.rbegin()->clear_reserved_bytes();
      SetTotals(replay, std::max(time, course.rbegin()->time_ns()), *course.rbegin());
    }
  }

  // Without each slice's last moment, a brief high would seem to last until the next event.
  void TraceCourse(const StretchSurvey& survey, int slices,
                   google::protobuf::RepeatedPtrField<proto::MemoryMoment>& course) const {
    const Interval extent{survey.begin.time, std::max(survey.begin.time, survey.end.time)};
    const Nanos width = extent.length() / slices + 1;
    MemoryReplay replay(allocator_);
    while (replay.applied() < survey.begin.applied) replay.Advance();
    SetTotals(replay, extent.begin, *course.Add());
    Nanos time = extent.begin;
    const auto next_time = [&] { return std::clamp(replay.next().time, time, extent.end); };
    while (replay.applied() < survey.end.applied) {
      const Nanos slice_end = next_time() - (next_time() - extent.begin) % width + width;
      proto::MemoryMoment& highest = *course.Add();
      while (replay.applied() < survey.end.applied && next_time() < slice_end) {
        time = next_time();
        replay.Advance();
        if (replay.allocated() <= highest.allocated_bytes() && !highest.kind_bytes().empty())
          continue;
        highest.clear_reserved_bytes();
        SetTotals(replay, time, highest);
      }
      if (replay.allocated() < highest.allocated_bytes()) SetTotals(replay, time, *course.Add());
    }
    if (course.rbegin()->time_ns() < extent.end) SetTotals(replay, extent.end, *course.Add());
  }

  // Returns the bytes of the live blocks that their stretch both allocates and frees, by site.
  absl::flat_hash_map<SiteId, int64_t> TransientBytes(const MemoryReplay& replay,
                                                      const StretchSurvey& survey) const {
    absl::flat_hash_map<SiteId, int64_t> bytes;
    absl::flat_hash_set<uint64_t> freed;
    for (size_t i = replay.applied(); i < survey.end.applied; ++i) {
      const MemoryEvent& event = allocator_.events[i];
      const MemoryReplay::Block* block = event.bytes < 0 ? replay.Find(event.address) : nullptr;
      if (block != nullptr && block->applied > survey.begin.applied &&
          freed.insert(event.address).second) {
        bytes[block->site] += block->bytes;
      }
    }
    return bytes;
  }

  void DescribeMoment(const MemoryReplay& replay, const Wanted& wanted) {
    proto::MemoryMoment& moment = *wanted.moment;
    SetTotals(replay, wanted.point.time, moment);
    moment.set_phase(wanted.point.period->phase);
    if (wanted.point.period->is_step()) moment.set_step(wanted.point.period->number);
    if (wanted.detail != Detail::kKinds) AddHolders(replay, wanted);
  }

  struct Holder {
    StackId path = kNoStack;
    MemoryKind kind = proto::MemoryHolder::OTHER;
    TextId module = kNoText;
    TextId op = kNoText;
    PartKind part = PartKind::kOther;

    auto operator<=>(const Holder&) const = default;
  };
  struct Held {
    int64_t bytes = 0;
    int64_t transient_bytes = 0;
  };

  void AddHolders(const MemoryReplay& replay, const Wanted& wanted) {
    const bool has_all = wanted.detail == Detail::kAll;
    auto transient = wanted.around != nullptr ? TransientBytes(replay, *wanted.around)
                                              : absl::flat_hash_map<SiteId, int64_t>();
    std::map<Holder, Held> sums;
    for (const auto [id, bytes] : replay.Holders()) {
      const AllocationSite& site = allocator_.sites[id];
      const StackId path = namer_.PathOf(site.stack);
      Held& held =
          sums[{path, site.kind, has_all ? namer_.ModuleOf(site.stack) : kNoText,
                path == kNoStack ? site.op : kNoText, has_all ? site.part : PartKind::kOther}];
      held.bytes += bytes;
      if (!transient.empty()) held.transient_bytes += std::min(bytes, transient[id]);
    }
    // Ties go by the names, since ids differ between a live segment and a stored one.
    std::vector<std::pair<Holder, Held>> sorted(sums.begin(), sums.end());
    std::ranges::stable_sort(sorted, [&](const auto& a, const auto& b) {
      return a.second.bytes != b.second.bytes ? a.second.bytes > b.second.bytes
                                              : OrderOf(a.first) < OrderOf(b.first);
    });
    size_t room[] = {has_all ? most_holders_ : kMostChangingHolders, kMostLastingHolders};
    for (const auto& [holder, held] : sorted) {
      const bool lasts = holder.kind == proto::MemoryHolder::PARAMETERS ||
                         holder.kind == proto::MemoryHolder::OPTIMIZER;
      size_t& left = room[lasts && !has_all ? 1 : 0];
      if (left == 0) continue;
      --left;
      proto::MemoryHolder& row = *wanted.moment->add_holders();
      row.set_kind(holder.kind);
      namer_.Write(holder.path, *row.mutable_path());
      row.set_module(namer_.text(holder.module));
      row.set_op(namer_.text(holder.op));
      if (IsStandard(holder.part)) row.set_part(std::string(NameOf(holder.part)));
      row.set_bytes(held.bytes);
      row.set_transient_bytes(held.transient_bytes);
    }
  }

  std::tuple<MemoryKind, PartKind, uint64_t, std::string_view, std::string_view> OrderOf(
      const Holder& holder) {
    return {holder.kind, holder.part, namer_.FingerprintOf(holder.path), namer_.text(holder.module),
            namer_.text(holder.op)};
  }

  const Allocator& allocator_;
  const std::vector<Stretch>& stretches_;
  HolderNamer& namer_;
  size_t most_holders_ = kMostHolders;
  proto::AllocatorTotals totals_;
  std::vector<StretchSurvey> surveys_;  // Of the stretches that count.
  std::vector<Wanted> wanted_;
  std::vector<std::pair<const StretchSurvey*, proto::MemoryPeak*>> courses_;
};

}  // namespace

void AddAllocatorTotals(const Timeline& timeline, const Schedule& schedule, StepRange steps,
                        SummaryBuilder& builder) {
  if (timeline.allocators.empty()) return;
  const std::vector<Stretch> stretches = StretchesOf(timeline, schedule, steps);
  HolderNamer namer(*timeline.symbols, builder);
  const bool is_imported = !timeline.segment.imported_from().empty();
  const bool has_steps = timeline.segment.analyzer_state().steps() > 0 ||
                         std::ranges::any_of(schedule.periods, &Period::is_step);
  const Interval with_no_steps = is_imported || has_steps || !steps.is_all()
                                     ? Interval()
                                     : timeline.extent().Intersect({0, kForever});
  for (const Allocator& allocator : timeline.allocators) {
    const bool rests_on_malloc = !is_imported && !allocator.device && HoldsTensors(allocator);
    const bool follows_steps =
        is_imported ||
        (schedule.thread && timeline.threads[*schedule.thread].process == allocator.process);
    MergeAllocator(AllocatorTally(allocator, stretches, namer)
                       .Run(follows_steps, rests_on_malloc,
                            allocator.name != kMappingsAllocator ? with_no_steps : Interval()),
                   builder.summary());
  }
}

proto::MemoryPeak MemoryAt(const Timeline& timeline, const Schedule& schedule,
                           const Allocator& allocator, Nanos time, int slices,
                           SummaryBuilder& builder) {
  const std::vector<Stretch> stretches = StretchesOf(timeline, schedule, {});
  HolderNamer namer(*timeline.symbols, builder);
  return AllocatorTally(allocator, stretches, namer).At(time, slices);
}

}  // namespace stepscope

#include "convert/model/memory_placement.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "convert/model/code_map.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

using Purpose = proto::MemoryHolder;

std::optional<PartKind> PartOfSpanKind(SpanKind kind) {
  switch (kind) {
    case SpanKind::kForward:
      return PartKind::kForward;
    case SpanKind::kBackward:
      return PartKind::kBackward;
    case SpanKind::kOptimizerStep:
      return PartKind::kOptimizer;
    case SpanKind::kLoaderStart:
    case SpanKind::kLoaderNext:
    case SpanKind::kPin:
      return PartKind::kData;
    case SpanKind::kPrefill:
      return PartKind::kPrefill;
    case SpanKind::kDecode:
      return PartKind::kDecode;
    default:
      return std::nullopt;
  }
}

// What one thread was in, from each of some moments on.
class ThreadCourse {
 public:
  struct State {
    Nanos from = 0;
    PartKind part = PartKind::kOther;
    TextId op = kNoText;  // The outermost.
  };

  ThreadCourse(const Track& track, bool with_ops) : track_(track) {
    const Spans& spans = track.spans;
    std::vector<std::pair<Nanos, State>> open;  // Each span's end, and the state after it.
    const auto close_until = [&](Nanos time) {
      for (; !open.empty() && open.back().first <= time; open.pop_back())
        states_.emplace_back(open.back().second).from = open.back().first;
    };
    for (const SpanIndex span : spans.indices()) {
      const std::optional<PartKind> part = PartOfSpanKind(spans.kind(span));
      if (!part && (!with_ops || spans.kind(span) != SpanKind::kOp)) continue;
      const Interval interval = spans.interval(span);
      close_until(interval.begin);
      State state = states_.back();
      if (!part && state.op != kNoText) continue;
      open.emplace_back(std::min(interval.end, open.empty() ? kForever : open.back().first), state);
      const bool generates = state.part == PartKind::kPrefill || state.part == PartKind::kDecode;
      if (part && !generates) state.part = *part;
      if (!part) state.op = spans.name(span);
      states_.emplace_back(state).from = interval.begin;
    }
    close_until(kForever);
  }

  State At(Nanos time) {
    return std::max(states_.cbegin() + 1, near_.UpperBound(states_, time, &State::from))[-1];
  }

  StackId TracedStackAt(Nanos time) const {
    const auto later = std::ranges::upper_bound(track_.samples, time, {}, &Sample::time);
    return later != track_.samples.begin() ? later[-1].stack : kNoStack;
  }

 private:
  const Track& track_;
  std::vector<State> states_ = {State()};
  GallopingSearch near_;
};

// Other profilers have no span for the pass, which is then a run of autograd's ops.
std::vector<Interval> FindBackwardPasses(const Timeline& timeline, uint32_t process) {
  const bool is_imported = !timeline.segment.imported_from().empty();
  std::vector<Interval> passes;
  std::vector<Nanos> other_work;
  for (const Track& thread : timeline.threads) {
    if (thread.process != process) continue;
    const Spans& spans = thread.spans;
    for (const SpanIndex span : spans.indices()) {
      const bool is_op = is_imported && spans.kind(span) == SpanKind::kOp;
      if (spans.kind(span) == SpanKind::kBackward ||
          (is_op && IsBackwardOp(timeline.symbols->text(spans.name(span))))) {
        passes.push_back(spans.interval(span));
      } else if (is_op) {
        other_work.push_back(spans.interval(span).begin);
      }
    }
  }
  passes = Union(std::move(passes));
  if (!is_imported || passes.size() < 2) return passes;
  std::ranges::sort(other_work);
  for (size_t i = 1; i < passes.size(); ++i) {
    const auto next = std::ranges::lower_bound(other_work, passes[i - 1].end);
    if (next == other_work.end() || *next >= passes[i].begin) passes[i - 1].end = passes[i].begin;
  }
  return Union(std::move(passes));
}

// What the allocators of one process share.
struct ProcessCourse {
  ProcessCourse(const Timeline& timeline, uint32_t process)
      : backward(FindBackwardPasses(timeline, process)) {
    for (const Track& thread : timeline.threads) {
      if (thread.process == process)
        threads.try_emplace(thread.id, thread, !timeline.segment.imported_from().empty());
    }
  }

  const std::vector<Interval> backward;
  std::map<int64_t, ThreadCourse> threads;
};

class AllocationPlacer {
 public:
  AllocationPlacer(const Timeline& timeline, ProcessCourse& process, Allocator& allocator)
      : timeline_(timeline),
        allocator_(allocator),
        holds_tensors_(HoldsTensors(allocator)),
        backward_(process.backward),
        threads_(process.threads) {}

  void Run() {
    // Our own recordings have placed these in an earlier segment.
    if (!timeline_.segment.imported_from().empty()) {
      for (MemoryBlock& block : allocator_.at_start) block.site = Place(block.site, {0, kForever});
    }
    absl::flat_hash_map<uint64_t, Nanos> freed_at;
    for (MemoryEvent& event : std::views::reverse(allocator_.events)) {
      if (event.bytes < 0) freed_at[event.address] = event.time;
      if (event.bytes <= 0) continue;
      const auto freed = freed_at.extract(event.address);
      event.site = Place(event.site, {event.time, freed ? freed.mapped() : kForever});
    }
  }

 private:
  struct Callers {
    bool in_module = false;
    bool in_model = false;
    PartKind part = PartKind::kOther;
    MemoryKind kind = Purpose::OTHER;
  };

  // Each frame is read once, as stacks share their callers.
  Callers CallersIn(StackId leaf) {
    const Symbols& symbols = *timeline_.symbols;
    std::vector<StackId> unread;
    for (; !callers_.contains(leaf); leaf = symbols.caller(leaf)) unread.push_back(leaf);
    Callers callers = callers_[leaf];
    for (const StackId stack : std::views::reverse(unread)) {
      const std::string& file = symbols.text(symbols.leaf(stack).file);
      const std::string& function = symbols.text(symbols.leaf(stack).function);
      if (OriginOf(file) != Origin::kUser) {
        const Role role = RoleOf(file, function);
        callers.in_module |= role == Role::kModule;
        callers.in_model |= role == Role::kModel;
        callers.part = PartOfLibraryFunction(ShortPath(file), function).value_or(callers.part);
        if (role == Role::kLoader) callers.part = PartKind::kData;
        callers.kind = KindOfLibraryAllocation(ShortPath(file), function).value_or(callers.kind);
      }
      if (file == kNativeThreadFile) callers = {};
      callers_[stack] = callers;
    }
    return callers;
  }

  const Interval* BackwardAt(Nanos time) const {
    if (time == kForever) return nullptr;
    const auto found = Overlapping(backward_, {time, time + 1});
    return found.empty() ? nullptr : &found.front();
  }

  SiteId Place(SiteId id, Interval life) {
    AllocationSite site = allocator_.sites[id];
    const auto thread = threads_.find(std::exchange(site.thread, 0));
    const ThreadCourse::State state =
        thread != threads_.end() ? thread->second.At(life.begin) : ThreadCourse::State();
    if (site.stack == kNoStack && thread != threads_.end() && timeline_.segment.traced_stacks())
      site.stack = thread->second.TracedStackAt(life.begin);
    if (site.op == kNoText) site.op = state.op;
    const Callers callers = CallersIn(site.stack);
    const bool generates = state.part == PartKind::kPrefill || state.part == PartKind::kDecode;
    site.part = generates || callers.part == PartKind::kOther ? state.part : callers.part;
    // For a GPU, autograd runs on a thread of its own.
    const Interval* pass = BackwardAt(life.begin);
    if (pass != nullptr && holds_tensors_ && site.part == PartKind::kOther)
      site.part = PartKind::kBackward;
    if (pass != nullptr && site.part == PartKind::kForward) site.part = PartKind::kRecompute;
    // One module's input may be another's output.
    if (site.kind == Purpose::OTHER || (site.kind == Purpose::INPUTS && callers.in_module))
      site.kind = KindOf(site.part, callers, life, pass);
    return allocator_.sites.Intern(site);
  }

  MemoryKind KindOf(PartKind part, const Callers& callers, Interval life,
                    const Interval* pass) const {
    if (part == PartKind::kData) return Purpose::INPUTS;
    if (!holds_tensors_) return Purpose::OTHER;
    if (callers.kind != Purpose::OTHER) return callers.kind;
    // What the backward pass frees again is the gradient of an activation.
    if (part == PartKind::kBackward)
      return life.end >= (pass != nullptr ? pass->end : kForever) ? Purpose::GRADIENTS
                                                                  : Purpose::ACTIVATIONS;
    if (BackwardAt(life.end) != nullptr) return Purpose::ACTIVATIONS;
    if (part == PartKind::kOptimizer) return Purpose::OTHER;
    return part != PartKind::kOther || callers.in_model ? Purpose::ACTIVATIONS : Purpose::OTHER;
  }

  const Timeline& timeline_;
  Allocator& allocator_;
  const bool holds_tensors_;
  const std::vector<Interval>& backward_;
  std::map<int64_t, ThreadCourse>& threads_;
  absl::flat_hash_map<StackId, Callers> callers_ = {{kNoStack, Callers()}};
};

}  // namespace

void PlaceAllocations(const Timeline& timeline, std::span<Allocator> allocators) {
  std::map<uint32_t, ProcessCourse> processes;
  for (Allocator& allocator : allocators) {
    ProcessCourse& process =
        processes.try_emplace(allocator.process, timeline, allocator.process).first->second;
    AllocationPlacer(timeline, process, allocator).Run();
  }
}

}  // namespace stepscope

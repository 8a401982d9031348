#include "convert/analysis/findings/culprits.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "convert/analysis/findings/model_work.h"
#include "convert/analysis/summary/inference_totals.h"

namespace stepscope {
namespace {

using Charges = std::vector<const proto::Charge*>;

// A callee is a culprit of its own from this part of its caller's time, so that two bottlenecks
// side by side are two findings. Many small callees leave the blame with their caller.
constexpr double kSeparateCallee = 0.3;
constexpr double kMajority = 0.5;
// A library's function is named for all of a cause's time if it has this part of it.
constexpr double kMostOfCause = 0.75;
// A function inside a library's loop is a culprit from this part of the library's own time.
constexpr double kSeparateInLibrary = 0.2;
// A function with this part of the model's time is one of the ways in which the loop runs it.
constexpr double kRunsModel = 0.05;
// Any loop has some ops outside the model, so those must take this many times the usual minimum.
constexpr double kOpsMargin = 5;

double Sum(const Charges& charges) {
  double ns = 0;
  for (const proto::Charge* charge : charges) ns += charge->ns();
  return ns;
}

// Returns the value of `key` with the most time, and that time. Charges without a key are skipped.
template <typename Key>
auto Heaviest(const Charges& charges, Key key) {
  using Value = typename std::invoke_result_t<Key, const proto::Charge&>::value_type;
  std::map<Value, double> ns;
  for (const proto::Charge* charge : charges) {
    if (const auto value = key(*charge)) ns[*value] += charge->ns();
  }
  std::pair<std::optional<Value>, double> heaviest;
  for (const auto& [value, total] : ns) {
    if (!heaviest.first || total > heaviest.second) heaviest = {value, total};
  }
  return heaviest;
}

template <typename Value>
std::optional<Value> When(bool present, const Value& value) {
  return present ? std::optional(value) : std::nullopt;
}

std::optional<Category> CategoryOf(const proto::Charge& charge) { return charge.category(); }

auto FrameAt(int depth) {
  return [depth](const proto::Charge& charge) {
    return depth < charge.cause_size() ? std::optional(charge.cause(depth)) : std::nullopt;
  };
}

// Lines of the loop that compute, that sleep and that use files are different things to fix. The
// main kind stays in `charges`, with any that is too small.
std::vector<Charges> TakeOtherKindsOfLine(Charges& charges, int depth, double min_ns) {
  std::map<uint32_t, Charges> lines;
  for (const proto::Charge* charge : std::exchange(charges, {}))
    lines[charge->cause(depth)].push_back(charge);
  std::map<std::optional<Category>, Charges> kinds;
  for (const auto& [frame, line] : lines) {
    std::ranges::copy(line, std::back_inserter(kinds[Heaviest(line, CategoryOf).first]));
  }
  double most = 0;
  for (const auto& [kind, alike] : kinds) most = std::max(most, Sum(alike));
  std::vector<Charges> others;
  for (auto& [kind, alike] : kinds) {
    if (const double ns = Sum(alike); ns >= min_ns && ns < most) {
      others.push_back(std::move(alike));
    } else {
      std::ranges::copy(alike, std::back_inserter(charges));
    }
  }
  return others;
}

// Whether the category's time has the same remedy wherever it was spent.
bool HasOneCause(Category category) {
  return category == proto::HOST_GC || category == proto::HOST_PREEMPTED ||
         category == proto::PREFETCH_STARTUP || category == proto::PREFETCH_IDLE ||
         category == proto::LAUNCH_DISPATCH || category == proto::LAUNCH_ALLOCATE ||
         category == proto::LAUNCH_SYNC || category == proto::LAUNCH_STALLED ||
         category == proto::COMPILE || category == proto::COMMUNICATION_STRAGGLER ||
         category == proto::UNATTRIBUTED;
}

// Charges with different keys never have the same culprit.
auto GroupKeyOf(const proto::Charge& charge) {
  const Category family = FamilyOf(charge.category());
  const bool subject_tells =
      IsTransfer(family) || family == proto::COMPILE ||
      (charge.cause().empty() && !HasOneCause(family) && !charge.has_producer());
  return std::tuple(family, When(charge.has_producer(), charge.producer()),
                    subject_tells ? charge.subject() : "");
}

}  // namespace

bool Culprit::IsWholeFunction() const {
  return !in_loop && !is_sync && !IsTransfer(category) && category != proto::COMPILE;
}

bool Culprit::IsKnownBySubject() const {
  if (is_sync || IsTransfer(category) || category == proto::COMPILE ||
      category == proto::CHECKPOINT) {
    return true;
  }
  return path.empty() && !producer && !HasOneCause(FamilyOf(category)) &&
         !IsCommunication(category) && category != proto::HOST_IO;
}

const proto::Producer& ProducerOf(const proto::Summary& summary, const Culprit& culprit) {
  return culprit.producer ? summary.producers(static_cast<int>(*culprit.producer))
                          : proto::Producer::default_instance();
}

Category FamilyOf(Category category) {
  if (IsInput(category)) return proto::INPUT_TRANSFORM;
  if (category == proto::HOST_IO || category == proto::HOST_BLOCKED) return proto::HOST_PYTHON;
  return category == proto::LAUNCH_LATENCY ? proto::LAUNCH_DISPATCH : category;
}

CulpritFinder::CulpritFinder(const proto::Summary& summary, const proto::PhaseTotals& steps)
    : model_(summary, steps) {
  std::map<std::pair<std::string, std::string>, FunctionId> functions;
  for (const proto::Frame& frame : summary.frames()) {
    const auto [entry, added] =
        functions.try_emplace({frame.function(), frame.file()}, functions.size());
    if (frame.function().find("<locals>") != std::string::npos)
      closures_.insert(function_of_.size());
    if (IsPrivate(frame.function())) private_.insert(function_of_.size());
    if (frame.function().ends_with(".forward")) modules_.insert(function_of_.size());
    function_of_.push_back(entry->second);
    origins_.push_back(OriginOf(frame.file()));
    if (frame.function() == "<module>") loop_.insert(entry->second);
  }
  std::map<std::pair<FunctionId, bool>, double> model_ns;
  double total_ns = 0;
  for (const proto::Charge& charge : steps.charges()) {
    if (charge.has_waiter() && charge.has_producer()) loop_.insert(function_of_[charge.waiter()]);
    const bool by_model =
        (IsKernel(charge.category()) || charge.category() == proto::LAUNCH_DISPATCH) &&
        !model_.IsOutside(charge);
    if (!by_model || charge.cause().empty()) continue;
    total_ns += charge.ns();
    for (const uint32_t frame : charge.cause())
      model_ns[{function_of_[frame], IsUsers(frame)}] += charge.ns();
  }
  for (const auto& [function, ns] : model_ns) {
    if (ns > kMajority * total_ns) (function.second ? loop_ : library_loop_).insert(function.first);
    if (ns > kRunsModel * total_ns) runs_model_.insert(function.first);
    if (ns > (1 - kRunsModel) * total_ns) runs_whole_model_.insert(function.first);
  }
}

std::vector<Culprit> CulpritFinder::Find(const proto::PhaseTotals& phase, double min_ns) const {
  std::map<decltype(GroupKeyOf({})), Charges> families;
  for (const proto::Charge& charge : phase.charges()) {
    if (model_.IsOutside(charge)) {
      families[{proto::KERNEL_CPU, std::nullopt, ""}].push_back(&charge);
    } else if (!IsKernel(charge.category()) && charge.category() != proto::HOST_PROFILER &&
               !IsQueue(charge.category())) {
      families[GroupKeyOf(charge)].push_back(&charge);
    }
  }
  std::vector<Culprit> found;
  for (auto& [key, charges] : families) {
    const Category family = std::get<Category>(key);
    if (!HasOneCause(family)) {
      const double least_ns = family == proto::KERNEL_CPU ? kOpsMargin * min_ns : min_ns;
      Descend(std::move(charges), 0, {least_ns, family == proto::HOST_PYTHON, found});
    } else if (Sum(charges) >= min_ns) {
      Culprit& culprit = found.emplace_back(Describe(std::move(charges), 0));
      if (family == proto::LAUNCH_DISPATCH || family == proto::HOST_PREEMPTED ||
          family == proto::HOST_GC)
        culprit.inside_library = FollowIntoLibrary(culprit);
    }
  }
  std::erase_if(found, [](const Culprit& each) {
    return IsKernel(each.category) && each.in_loop && !each.library_call;
  });
  MergeSamePaths(found);
  AddBatchWork(phase, found);
  std::ranges::stable_sort(found, std::greater(), &Culprit::ns);
  std::set<std::optional<uint32_t>> producers;
  for (Culprit& culprit : found) {
    culprit.leads_producer = IsInput(culprit.category) && producers.insert(culprit.producer).second;
  }
  return found;
}

Culprit CulpritFinder::Of(const proto::Charge& charge) const {
  int depth = 0;
  while (depth < charge.cause_size() && IsUsers(charge.cause(depth))) ++depth;
  return Describe({&charge}, depth > 0 ? depth : charge.cause_size());
}

Culprit CulpritFinder::Of(const proto::Sync& sync) const {
  Culprit culprit = Of(sync.site());
  culprit.is_sync = true;
  return culprit;
}

// Blame stays with the code that the user is most likely to know, and to be able to change.
bool CulpritFinder::TakesBlame(uint32_t caller, uint32_t callee) const {
  if (origins_[caller] != origins_[callee]) return false;
  return IsUsers(callee) || (origins_[callee] == Origin::kLibrary && !private_.contains(callee));
}

// All of `charges` share their first `depth` functions.
void CulpritFinder::Descend(Charges charges, int depth, const Search& search) const {
  const double ns = Sum(charges);
  const auto here = depth > 0 ? FrameAt(depth - 1)(*charges[0]) : std::nullopt;
  const bool in_loop = !here || IsLoop(*here);

  for (auto& [function, called] : TakeCallees(charges, depth)) {
    const double called_ns = Sum(called);
    const bool counts =
        called_ns >= search.min_ns && (in_loop || called_ns >= kSeparateCallee * ns);
    const bool enters_library = here && !TakesBlame(*here, called[0]->cause(depth));
    if (counts && !enters_library) {
      Descend(std::move(called), depth + 1, search);
    } else if (counts && in_loop && search.splits_loop) {
      if (library_loop_.contains(function) && origins_[called[0]->cause(depth)] == Origin::kLibrary)
        TakeLibraryCulprits(called, depth, search);
      if (!called.empty() && Sum(called) >= search.min_ns)
        search.found.push_back(Describe(std::move(called), depth));
    } else {
      charges.insert(charges.end(), called.begin(), called.end());
    }
  }
  if (here && in_loop && search.splits_loop) {
    for (Charges& alike : TakeOtherKindsOfLine(charges, depth - 1, search.min_ns))
      search.found.push_back(Describe(std::move(alike), depth));
  }
  if (!charges.empty() && Sum(charges) >= search.min_ns) {
    search.found.push_back(Describe(std::move(charges), depth));
  }
}

// Leaves in `charges` those that end at `depth`.
std::map<CulpritFinder::FunctionId, Charges> CulpritFinder::TakeCallees(Charges& charges,
                                                                        int depth) const {
  std::map<FunctionId, Charges> callees;
  std::erase_if(charges, [&](const proto::Charge* charge) {
    const auto callee = FrameAt(depth)(*charge);
    if (callee) callees[function_of_[*callee]].push_back(charge);
    return callee.has_value();
  });
  return callees;
}

// The frame at `depth` is a library's loop, such as Trainer.train(), and the user's line calls it.
// The library's small costs stay in `charges`, to be one finding.
void CulpritFinder::TakeLibraryCulprits(Charges& charges, int depth, const Search& search) const {
  std::vector<Culprit> found;
  const double min_ns = std::max(search.min_ns, kSeparateInLibrary * Sum(charges));
  DescendInLibrary(charges, depth + 1, {min_ns, /*splits_loop=*/false, found});
  for (Culprit& culprit : found) {
    culprit.in_library_loop = true;
    culprit.library_runs_loop = runs_model_.contains(function_of_[culprit.path.back()]);
    culprit.caller = Heaviest(culprit.charges, FrameAt(depth - 1)).first;
    search.found.push_back(std::move(culprit));
  }
}

// Goes down the functions that run the model, and takes from `charges` what they call beside it.
void CulpritFinder::DescendInLibrary(Charges& charges, int depth, const Search& search) const {
  for (auto& [function, called] : TakeCallees(charges, depth)) {
    const uint32_t frame = called[0]->cause(depth);
    if (origins_[frame] == Origin::kLibrary && Sum(called) >= search.min_ns) {
      const bool passes_on = IsClosure(frame) || runs_whole_model_.contains(function);
      if (passes_on || runs_model_.contains(function)) {
        DescendInLibrary(called, depth + 1, search);
        if (!passes_on && !called.empty() && Sum(called) >= search.min_ns)
          search.found.push_back(Describe(std::exchange(called, {}), depth + 1));
      } else {
        Descend(std::exchange(called, {}), depth + 1, search);
      }
    }
    charges.insert(charges.end(), called.begin(), called.end());
  }
}

Culprit CulpritFinder::Describe(Charges charges, int depth) const {
  Culprit culprit{.charges = std::move(charges)};
  const Charges& all = culprit.charges;
  culprit.ns = Sum(all);
  for (const proto::Charge* charge : all) culprit.category_ns[charge->category()] += charge->ns();
  const auto heaviest = [&](auto key) { return Heaviest(all, key).first; };
  using proto::Charge;
  culprit.category = heaviest(CategoryOf).value_or(Category{});
  culprit.waiter = heaviest([](const Charge& c) { return When(c.has_waiter(), c.waiter()); });
  culprit.producer = heaviest([](const Charge& c) { return When(c.has_producer(), c.producer()); });
  culprit.subject = heaviest([](const Charge& c) {
                      return When(!c.subject().empty(), c.subject());
                    }).value_or("");

  for (int i = 0; i < depth; ++i) {
    const uint32_t frame = heaviest(FrameAt(i)).value_or(0);
    if (IsLoop(frame)) culprit.path.clear();
    culprit.path.push_back(frame);
  }
  culprit.in_loop = culprit.path.empty() || IsLoop(culprit.path.back());
  if (culprit.path.size() > 1 && !IsLoop(culprit.path.end()[-2]))
    culprit.caller = culprit.path.end()[-2];
  if (depth > 0) {
    // A decorator's closure says nothing, so the function inside it is taken if there is one.
    for (int i = depth; i == depth || IsClosure(*culprit.library_call); ++i) {
      const auto [callee, ns] = Heaviest(all, FrameAt(i));
      if (!callee || IsUsers(*callee) || ns < kMajority * culprit.ns) break;
      culprit.library_call = callee;
      culprit.library_runs_loop = library_loop_.contains(function_of_[*callee]);
    }
    return culprit;
  }
  // With no common path, one line may still have most of the time.
  const auto [site, ns] = Heaviest(all, [&](const Charge& charge) {
    const auto& cause = charge.cause();
    const auto last =
        std::find_if(cause.rbegin(), cause.rend(), [&](auto f) { return IsUsers(f); });
    return last != cause.rend() ? std::optional(*last) : std::nullopt;
  });
  if (site && ns >= kMajority * culprit.ns) culprit.path = {*site};
  return culprit;
}

// It stops short of the model's modules, and ends at a function that the user may know.
std::vector<uint32_t> CulpritFinder::FollowIntoLibrary(const Culprit& culprit) const {
  if (culprit.path.empty() || !IsLoop(culprit.path.back())) return {};
  std::vector<uint32_t> frames;
  for (uint32_t caller = culprit.path.back();;) {
    const auto callee_of = [&](const proto::Charge& charge) -> std::optional<uint32_t> {
      const auto& cause = charge.cause();
      const auto site = std::ranges::find(cause, culprit.path.back());
      const auto depth = std::ssize(frames);
      if (cause.end() - site <= depth + 1 || site[depth] != caller) return std::nullopt;
      return site[depth + 1];
    };
    const auto [callee, ns] = Heaviest(culprit.charges, callee_of);
    if (!callee || ns < kMostOfCause * culprit.ns || origins_[*callee] != Origin::kLibrary ||
        modules_.contains(*callee)) {
      break;
    }
    frames.push_back(caller = *callee);
  }
  while (!frames.empty() && (private_.contains(frames.back()) || IsClosure(frames.back())))
    frames.pop_back();
  return frames;
}

// A function that both delays batches and holds the GIL is one thing to fix.
void CulpritFinder::MergeSamePaths(std::vector<Culprit>& culprits) const {
  std::ranges::stable_sort(culprits, std::greater(), &Culprit::ns);
  std::map<std::vector<FunctionId>, size_t> by_path;
  // The path of a batch may start with its pipeline's stages, which that of the GIL's holder lacks.
  std::map<std::vector<FunctionId>, size_t> by_end_of_input_path;
  std::vector<Culprit> merged;
  for (Culprit& culprit : culprits) {
    std::vector<FunctionId> path;
    for (const uint32_t frame : culprit.path) path.push_back(function_of_[frame]);
    size_t index = merged.size();
    if (!culprit.in_loop && !IsTransfer(culprit.category) && culprit.category != proto::COMPILE &&
        culprit.category != proto::COMMUNICATION_STRAGGLER) {
      const bool also_makes_batches =
          culprit.category == proto::HOST_GIL && by_end_of_input_path.contains(path);
      index = also_makes_batches ? by_end_of_input_path[path]
                                 : by_path.try_emplace(path, index).first->second;
      for (auto from = path.begin(); IsInput(culprit.category) && from != path.end(); ++from)
        by_end_of_input_path.try_emplace({from, path.end()}, index);
    }
    if (index == merged.size()) {
      merged.push_back(std::move(culprit));
      continue;
    }
    Charges& charges = merged[index].charges;
    charges.insert(charges.end(), culprit.charges.begin(), culprit.charges.end());
    merged[index].ns += culprit.ns;
    merged[index].category_ns = Added(merged[index].category_ns, culprit.category_ns);
  }
  culprits = std::move(merged);
}

// A function that holds the GIL may also make batches, which would come sooner without it. So its
// fix removes the waits for them too, unless those are the longer and have a finding of their own.
void CulpritFinder::AddBatchWork(const proto::PhaseTotals& phase,
                                 std::vector<Culprit>& culprits) const {
  for (Culprit& holder : culprits) {
    if (holder.category != proto::HOST_GIL || holder.in_loop) continue;
    const auto is_holder = [&](uint32_t frame) {
      return function_of_[frame] == function_of_[holder.path.back()];
    };
    const std::set<const proto::Charge*> own(holder.charges.begin(), holder.charges.end());
    Charges batches;
    for (const proto::Charge& charge : phase.charges()) {
      if (IsInput(charge.category()) && !own.contains(&charge) &&
          std::ranges::any_of(charge.cause(), is_holder)) {
        batches.push_back(&charge);
      }
    }
    if (Sum(batches) < holder.ns) std::ranges::copy(batches, std::back_inserter(holder.charges));
  }
}

}  // namespace stepscope

#include "convert/analysis/counts/counted_ops.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <string>

#include "convert/analysis/counts/names.h"
#include "convert/model/frameworks.h"
#include "profiler/journal/op_names.h"

namespace stepscope {
namespace {

constexpr uint32_t kNoNode = UINT32_MAX;
constexpr SpanIndex kMostSpansToResult = 100;
// A compiled graph's products that ops did not run are counted if they are this share of them.
constexpr double kLeastGeneratedShare = 0.001;

// The products of a compiled graph, by family.
struct GraphProducts {
  struct OfFamily {
    double declared = 0;
    double recomputed = 0;  // The part of `declared` that is recomputed, and was in no op.
    double bytes = 0;
    double in_ops = 0;
    proto::DType dtype = proto::OTHER_TYPE;
  };
  std::array<OfFamily, proto::OpCount::RECURRENT + 1> families;
  // The calls that are declared as recomputed and have not been seen yet, by their shapes and
  // FLOPs.
  absl::flat_hash_map<std::pair<std::string, double>, double> recomputed_calls;
  bool on_device = false;
};

// An op, or the run of a compiled graph.
struct OpNode {
  SpanIndex span = 0;
  uint32_t parent = kNoNode;
  uint32_t worker = kNoNode;  // The nearest op around it that has a formula.
  uint32_t graph = kNoNode;   // The compiled graph that it is, or is in.
  uint32_t entry = kNoNode;   // The CountedOp that its device calls belong to.
  OpCaller caller;
  const OpWork* work = nullptr;
  Nanos ns = 0;  // Of the ops inside it. Neither time includes pauses.
  Nanos self_ns = 0;
  // Of its children: the first and the last with gradients on, and the last other one that works.
  uint32_t first_with_grad = kNoNode;
  uint32_t last_with_grad = 0;
  uint32_t last_without_grad = 0;
  bool has_grad = false;
  bool has_children = false;
  bool holds_product = false;
  bool gives_way = false;
  bool is_covered = false;  // It is counted, or inside an op that is.
  bool in_copy = false;
  bool recomputed = false;
  bool compiled = false;
  bool makes_batch = false;
};

class OpTree {
 public:
  OpTree(const Track& thread, const Symbols& symbols, OpCallers& callers, WorkCache& cache)
      : thread_(thread),
        spans_(thread.spans),
        symbols_(symbols),
        callers_(callers),
        cache_(cache) {}

  CountedOps Count() && {
    Build();
    for (const OpNode& node : std::views::reverse(nodes_)) PassUp(node);
    for (uint32_t index = 0; index < nodes_.size(); ++index) {
      FindRecomputed(index);
      AddToGraph(nodes_[index]);
    }
    for (uint32_t index = 0; index < nodes_.size(); ++index) AddEntry(index);
    for (const auto& [call, node] : calls_) {
      if (nodes_[node].entry != kNoNode) counted_.of_call[call] = nodes_[node].entry;
    }
    return std::move(counted_);
  }

 private:
  struct Open {
    Nanos end = kForever;
    uint32_t node = kNoNode;
    OpCaller caller;
    bool makes_batch = false;
  };
  struct NameFacts {
    bool does_no_work = false;
    bool is_autograd = false;
    bool is_compiled = false;
    bool is_convolution = false;
  };

  const NameFacts& FactsOf(const OpNode& node) {
    const auto [entry, added] = names_.try_emplace(spans_.name(node.span));
    if (added) {
      const std::string& name = symbols_.text(entry->first);
      entry->second = {IsBookkeepingOp(name), IsAutogradsOwnOp(name), IsCompiledRegion(name),
                       name == "aten::convolution"};
    }
    return entry->second;
  }

  void Build() {
    std::vector<Open> open(1);
    Nanos compiling_until = 0;
    for (const SpanIndex span : spans_.indices()) {
      const Interval interval = spans_.interval(span);
      const SpanKind kind = spans_.kind(span);
      if (kind == SpanKind::kCompile && interval.begin >= compiling_until) {
        compiling_until = interval.end;
      } else if (interval.begin < compiling_until) {
        continue;
      }
      while (open.size() > 1 && open.back().end <= interval.begin) open.pop_back();
      Open inner = open.back();
      inner.end = std::min(inner.end, interval.end);
      const bool is_declared = kind == SpanKind::kRange && spans_.Find(span, Attribute::kSignature);
      if (is_declared && spans_.Find(span, Attribute::kCount)) {
        if (inner.node != kNoNode) Declare(span, nodes_[inner.node].graph);
      } else if (kind == SpanKind::kOp || is_declared) {
        AddNode(span, inner);
        open.push_back(inner);
      } else if (IsDeviceCall(kind) && inner.node != kNoNode) {
        calls_.emplace_back(span, inner.node);
      } else if (kind == SpanKind::kGilWait || kind == SpanKind::kGc ||
                 kind == SpanKind::kCompile) {
        if (inner.node != kNoNode) Pause(nodes_[inner.node], interval.length());
      } else if (kind == SpanKind::kLoaderNext || OpCallers::EnterPass(kind, inner.caller)) {
        inner.makes_batch |= kind == SpanKind::kLoaderNext;
        open.push_back(inner);
      }
    }
  }

  static void Pause(OpNode& node, Nanos ns) { node.self_ns -= std::min(ns, node.self_ns); }

  void AddNode(SpanIndex span, Open& open) {
    const auto index = static_cast<uint32_t>(nodes_.size());
    const bool is_graph = spans_.kind(span) == SpanKind::kRange;
    if (!is_graph) callers_.Enter(thread_, span, open.caller);
    OpNode node{.span = span, .parent = open.node, .caller = open.caller};
    node.caller.op = spans_.name(span);
    // An op that began in an earlier segment has been counted there.
    if (!spans_.Flag(span, Attribute::kContinued)) node.work = WorkOfNode(node);
    node.self_ns = spans_.interval(span).length();
    node.makes_batch = open.makes_batch;
    node.compiled = is_graph || FactsOf(node).is_compiled;
    node.has_grad =
        spans_.Flag(span, Attribute::kGradOn) || spans_.Find(span, Attribute::kSequence);
    if (node.parent != kNoNode) {
      OpNode& parent = nodes_[node.parent];
      Pause(parent, node.self_ns);
      parent.has_children = true;
      node.worker = parent.work != nullptr ? node.parent : parent.worker;
      node.graph = parent.graph;
      node.compiled |= parent.compiled;
      if (node.has_grad) {
        parent.first_with_grad = std::min(parent.first_with_grad, index);
        parent.last_with_grad = index;
      } else if (!FactsOf(node).does_no_work || node.work != nullptr || IsWrapper(span)) {
        parent.last_without_grad = index;
      }
    }
    if (is_graph) node.graph = index;
    nodes_.push_back(node);
    open.node = index;
  }

  // Where a convolution's arguments do not give its result's size, the next op that computes may.
  const OpWork* WorkOfNode(const OpNode& node) {
    const OpWork* work = cache_.Of(thread_, node.span);
    if (work != nullptr || !FactsOf(node).is_convolution) return work;
    for (SpanIndex next = node.span + 1;
         next < spans_.size() && next - node.span < kMostSpansToResult; ++next) {
      if (spans_.interval(next).begin < spans_.interval(node.span).end) continue;
      if (spans_.name(next) == spans_.name(node.span)) break;
      const OpWork* later = cache_.Of(thread_, next);
      if (later != nullptr && later->output_elements > 1)
        return cache_.OfConvolutionBefore(thread_, node.span, next);
    }
    return nullptr;
  }

  // Whether an op has others inside it.
  bool IsWrapper(SpanIndex op) const {
    return op + 1 < spans_.size() && spans_.interval(op + 1).begin < spans_.interval(op).end;
  }

  void Declare(SpanIndex span, uint32_t graph) {
    const OpWork* work = cache_.Of(thread_, span);
    if (graph == kNoNode || work == nullptr || !IsProductFamily(work->family)) return;
    GraphProducts& products = graphs_[graph];
    GraphProducts::OfFamily& family = products.families[work->family];
    const auto calls = static_cast<double>(spans_.Number(span, Attribute::kCount));
    if (calls * work->flops >= family.declared) family.dtype = work->dtype;
    family.declared += calls * work->flops;
    family.recomputed +=
        calls * (spans_.Flag(span, Attribute::kGradOn) ? work->flops : work->repeated_flops);
    if (spans_.Flag(span, Attribute::kGradOn))
      products.recomputed_calls[{work->shapes, work->flops}] += calls;
    family.bytes += calls * work->bytes;
    products.on_device |= work->on_device;
  }

  void PassUp(const OpNode& inner) {
    if (inner.parent == kNoNode) return;
    nodes_[inner.parent].ns += inner.ns + inner.self_ns;
    if (inner.worker == kNoNode) return;
    OpNode& outer = nodes_[inner.worker];
    const bool is_product = inner.work != nullptr && IsProductFamily(inner.work->family);
    outer.holds_product |= is_product || inner.holds_product;
    outer.gives_way |= inner.caller.op == outer.caller.op ||
                       (outer.holds_product &&
                        (outer.work->is_composite || !IsProductFamily(outer.work->family))) ||
                       (is_product && inner.work->dtype != outer.work->dtype);
  }

  // A backward op that needs the results of a forward pass first runs that again, with gradients
  // on, and then does its own work with them off. Under create_graph they stay on throughout.
  void FindRecomputed(uint32_t index) {
    OpNode& node = nodes_[index];
    if (node.parent == kNoNode) return;
    const OpNode& parent = nodes_[node.parent];
    node.recomputed =
        parent.recomputed || (node.caller.pass == proto::OpSite::BACKWARD && !parent.has_grad &&
                              index >= parent.first_with_grad && index <= parent.last_with_grad &&
                              parent.last_without_grad > parent.last_with_grad);
    node.has_grad |= parent.has_grad;
  }

  void AddToGraph(OpNode& node) {
    const bool is_inside = node.parent != kNoNode && nodes_[node.parent].is_covered;
    node.is_covered = is_inside || (node.work != nullptr && !node.gives_way);
    if (!node.is_covered || is_inside || node.graph == kNoNode ||
        !IsProductFamily(node.work->family))
      return;
    GraphProducts& products = graphs_[node.graph];
    GraphProducts::OfFamily& family = products.families[node.work->family];
    double& calls_left = products.recomputed_calls[{node.work->shapes, node.work->flops}];
    const bool is_recomputed = calls_left-- > 0;
    node.recomputed |= is_recomputed;
    family.in_ops += node.work->flops;
    family.recomputed -= is_recomputed ? node.work->flops : node.work->repeated_flops;
  }

  void AddEntry(uint32_t index) {
    OpNode& node = nodes_[index];
    if (node.parent != kNoNode && nodes_[node.parent].is_covered) {
      const OpNode& parent = nodes_[node.parent];
      node.entry = parent.entry;
      node.in_copy =
          parent.in_copy || (node.work != nullptr && node.work->family == proto::OpCount::COPY);
      if (node.in_copy && node.entry != kNoNode)
        counted_.ops[node.entry].copy_ns += static_cast<double>(node.self_ns);
    } else if (node.is_covered) {
      if (!node.work->has_no_data) Add(node, node.work, node.ns + node.self_ns);
    } else if (node.graph == index && AddGenerated(node, graphs_[index])) {
      return;
    } else if (!node.gives_way) {
      const NameFacts& facts = FactsOf(node);
      if (!facts.does_no_work && !facts.is_autograd) Add(node, nullptr, node.self_ns);
    }
  }

  // The products that no op ran were in generated kernels, or in a CUDA graph. The time of those is
  // known only together with that of the graph's other kernels, and goes to the largest family.
  bool AddGenerated(OpNode& node, const GraphProducts& products) {
    double declared = 0;
    double left = 0;
    double gaps = 0;
    for (const auto& family : products.families) {
      declared += family.declared;
      left += family.declared - family.in_ops;
      gaps += std::max(0.0, family.declared - family.in_ops);
    }
    if (!(left > kLeastGeneratedShare * declared)) return false;
    std::vector<OpWork> works;
    for (size_t i = 0; i < products.families.size(); ++i) {
      const GraphProducts::OfFamily& family = products.families[i];
      if (family.declared <= family.in_ops) continue;
      const double share = (1 - family.in_ops / family.declared) * left / gaps;
      works.push_back({.family = static_cast<proto::OpCount::Family>(i),
                       .dtype = family.dtype,
                       .flops = share * family.declared,
                       .repeated_flops = std::max(0.0, family.recomputed) * left / gaps,
                       .bytes = share * family.bytes,
                       .on_device = products.on_device,
                       .from_compiler = true});
    }
    std::ranges::sort(works, {}, &OpWork::flops);
    for (OpWork& work : works) {
      const Nanos ns = &work == &works.back() ? node.self_ns : 0;
      Add(node, cache_.Keep(std::move(work)), ns);
    }
    return true;
  }

  void Add(OpNode& node, const OpWork* work, Nanos ns) {
    node.entry = counted_.ops.size();
    counted_.ops.push_back({.begin = spans_.interval(node.span).begin,
                            .caller = node.caller,
                            .work = work,
                            .host_ns = static_cast<double>(ns),
                            .has_shapes = spans_.Find(node.span, Attribute::kSignature).has_value(),
                            .calls_ops = node.has_children,
                            .recomputed = node.recomputed,
                            .compiled = node.compiled || (work != nullptr && work->from_compiler),
                            .makes_batch = node.makes_batch});
  }

  const Track& thread_;
  const Spans& spans_;
  const Symbols& symbols_;
  OpCallers& callers_;
  WorkCache& cache_;
  std::vector<OpNode> nodes_;
  std::vector<std::pair<SpanIndex, uint32_t>> calls_;
  absl::flat_hash_map<uint32_t, GraphProducts> graphs_;
  absl::node_hash_map<TextId, NameFacts> names_;
  CountedOps counted_;
};

}  // namespace

const OpWork* WorkCache::Of(const Track& track, SpanIndex span) {
  const std::optional<uint64_t> key = track.spans.Find(span, Attribute::kSignature);
  if (!key) return nullptr;
  const TextId name = track.spans.name(span);
  const auto [entry, added] = known_.try_emplace({name, *key});
  std::optional<OpWork>& work = entry->second;
  if (added) work = WorkOf(symbols_.text(name), track.signatures.text(*key));
  return work ? &*work : nullptr;
}

const OpWork* WorkCache::OfConvolutionBefore(const Track& track, SpanIndex convolution,
                                             SpanIndex next) {
  const uint64_t own = track.spans.Number(convolution, Attribute::kSignature);
  const uint64_t later = track.spans.Number(next, Attribute::kSignature);
  const auto [entry, added] = convolutions_.try_emplace({own, later});
  std::optional<OpWork>& work = entry->second;
  if (added)
    work = WorkOfConvolutionBefore(track.signatures.text(own), track.signatures.text(later));
  return work ? &*work : nullptr;
}

CountedOps FindCountedOps(const Track& thread, const Symbols& symbols, OpCallers& callers,
                          WorkCache& cache) {
  return OpTree(thread, symbols, callers, cache).Count();
}

}  // namespace stepscope

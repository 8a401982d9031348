#include "convert/analysis/parts/step_parts.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "convert/model/code_map.h"

namespace stepscope {
namespace {

// A callee with this much of its caller's time leaves no fork there.
constexpr double kNearlyAll = 0.9;
// A function that trains needs only this much, as the rest is work such as logging or evaluation.
constexpr double kBodyOfLoop = 0.7;
// Deeper than this, only standard parts are listed.
constexpr int kDeepestLevel = 2;
// No stored path is this long, unless its file is damaged.
constexpr size_t kLongestPath = 256;

// The paths that lead to one call, each with the number of its calls that have been passed.
struct CallNode {
  void Add(const CallNode& other) {
    members.insert(members.end(), other.members.begin(), other.members.end());
    ns += other.ns;
  }

  LoopCall call{PartKind::kOther};
  std::vector<std::pair<uint32_t, size_t>> members;
  double ns = 0;
};

bool IsUsersCall(const LoopCall& call) {
  return call.kind == PartKind::kFunction && OriginOf(call.file) == Origin::kUser;
}

// The user knows their own names best, and then a library's public ones.
int FamiliarityOf(const LoopCall& call) {
  if (call.kind == PartKind::kSpan) return 4;
  if (IsCompiledCall(call)) return 3;
  const bool is_special = absl::EndsWith(call.name, "__");
  if (IsUsersCall(call)) return is_special ? 2 : 3;
  return IsPrivate(call.name) || is_special || OriginOf(call.file) == Origin::kStandardLibrary ? 0
                                                                                               : 1;
}

class PartDivider {
 public:
  explicit PartDivider(std::span<const LoopPath> paths) : paths_(paths) {
    for (uint32_t path = 0; path < paths.size(); ++path) AddMember(path, 0, root_);
  }

  StepParts Divide() const { return PartsOf(root_, 0); }

 private:
  struct Fork {
    std::vector<CallNode> callees;  // The largest first.
    CallNode own;                   // The time that is in none of them.
    double named_ns = 0;            // The time in spans, standard parts and their wrappers.
  };

  void AddMember(uint32_t path, size_t depth, CallNode& node) const {
    node.members.emplace_back(path, depth);
    node.ns += paths_[path].ns;
  }

  Fork ForkAt(const CallNode& node) const {
    Fork fork{.own = {.call = node.call}};
    std::map<LoopCall, CallNode> callees;
    for (const auto& [path, depth] : node.members) {
      const std::vector<LoopCall>& calls = paths_[path].calls;
      if (depth < std::min(calls.size(), kLongestPath)) {
        AddMember(path, depth + 1, callees[calls[depth]]);
      } else {
        AddMember(path, depth, fork.own);
      }
    }
    for (auto& [call, callee] : callees) fork.callees.emplace_back(std::move(callee)).call = call;
    std::ranges::stable_sort(fork.callees, std::greater(), &CallNode::ns);
    return fork;
  }

  // Whether the node is, or leads to, a call that `counts` accepts.
  template <typename Counts>
  bool LeadsTo(const CallNode& node, Counts counts) const {
    return counts(node.call) || std::ranges::any_of(node.members, [&](const auto& member) {
             return std::ranges::any_of(
                 std::span(paths_[member.first].calls).subspan(member.second), counts);
           });
  }

  bool Trains(const CallNode& node) const {
    return LeadsTo(node, [](const LoopCall& call) {
      return call.kind == PartKind::kBackward || call.kind == PartKind::kOptimizer;
    });
  }

  // Whether the callee's backward passes are for a purpose of its own, such as an attack on the
  // model, because the loop runs another beside it.
  bool OnlyTakesGradients(const CallNode& callee, const Fork& fork) const {
    return std::ranges::count(fork.callees, PartKind::kBackward, KindOfNode) > 0 &&
           !LeadsTo(callee, [](const LoopCall& call) { return call.kind == PartKind::kOptimizer; });
  }

  // Returns the node, and the calls below it that each hold nearly all of its time.
  std::vector<CallNode> ChainFrom(const CallNode& node) const {
    std::vector<CallNode> chain = {node};
    while (!IsStandard(chain.back().call.kind)) {
      Fork fork = ForkAt(chain.back());
      if (fork.callees.empty() || fork.callees[0].ns < kNearlyAll * node.ns) break;
      chain.push_back(std::move(fork.callees[0]));
    }
    return chain;
  }

  // Whether the step is better told by what `callee` calls, given the time of the other callees.
  bool Opens(const CallNode& callee, const Fork& fork, double whole_ns, int level) const {
    if (IsStandard(callee.call.kind) || IsCompiledCall(callee.call)) return false;
    if (callee.call.name == "<module>") return true;
    if (callee.ns < kBodyOfLoop * (whole_ns - fork.named_ns)) return false;
    // A function that trains is the loop or its body. One that stands beside the training, such as
    // a rollout, is a part however large it is.
    const bool is_span = callee.call.kind == PartKind::kSpan;
    if (!is_span && Trains(callee) && !OnlyTakesGradients(callee, fork)) return true;
    const auto trains_beside = [&](const CallNode& other) {
      return &other != &callee && Trains(other);
    };
    if (callee.ns < kNearlyAll * whole_ns || std::ranges::any_of(fork.callees, trains_beside))
      return false;
    // The user's spans are parts, unless one of them is just the step.
    if (is_span) {
      const bool is_alone = std::ranges::count(fork.callees, PartKind::kSpan, KindOfNode) == 1;
      return (is_alone || Trains(callee)) && Divides(callee);
    }
    if (level == 0) return Divides(callee);
    const Fork inner = ForkAt(callee);
    return !inner.callees.empty() && inner.callees[0].ns >= kSmallestPart * root_.ns;
  }

  static PartKind KindOfNode(const CallNode& node) { return node.call.kind; }

  // Whether there is a fork below the node that the user would recognise.
  bool Divides(const CallNode& node) const {
    const std::vector<CallNode> chain = ChainFrom(node);
    const LoopCall& last = chain.back().call;
    if (IsStandard(last.kind)) return true;
    if (std::ranges::any_of(chain, IsCompiledCall, &CallNode::call)) return true;
    if (std::ranges::any_of(chain.begin() + 1, chain.end(), IsUsersCall, &CallNode::call))
      return true;
    return std::ranges::any_of(ForkAt(chain.back()).callees, [&](const CallNode& callee) {
      return callee.ns >= kSmallestPart * root_.ns && IsWorthListing(callee, last);
    });
  }

  // The insides of a framework or of the standard library are of no use to the user.
  bool IsWorthListing(const CallNode& callee, const LoopCall& caller) const {
    const auto is_known = [](const LoopCall& call) {
      return call.kind != PartKind::kFunction || call.file.empty() || IsUsersCall(call) ||
             OriginOf(call.file) == Origin::kLibrary || absl::EndsWith(call.name, ".forward");
    };
    return (is_known(caller) && !IsCompiledCall(caller)) || LeadsTo(callee, is_known);
  }

  // Returns the parts' nodes by their names.
  std::map<LoopCall, CallNode> Branches(const CallNode& node, int level) const {
    std::map<LoopCall, CallNode> branches;
    const auto add = [&](const LoopCall& name, const CallNode& branch) {
      CallNode& joined = branches[name];
      joined.call = branch.call;
      joined.Add(branch);
    };
    const auto add_own = [&](const CallNode& own) {
      const bool is_function = own.call.kind == PartKind::kFunction &&
                               OriginOf(own.call.file) != Origin::kStandardLibrary;
      add(is_function ? LoopCall{PartKind::kOwnCode, own.call.name, own.call.file}
                      : LoopCall{PartKind::kOther},
          own);
    };
    for (std::vector<CallNode> open = {node}; !open.empty();) {
      const CallNode caller = std::move(open.back());
      open.pop_back();
      Fork fork = ForkAt(caller);
      add_own(fork.own);
      // A wrapper has no name, as the part inside it takes its place.
      std::vector<std::optional<LoopCall>> names;
      for (const CallNode& callee : fork.callees) {
        const std::vector<CallNode> chain = ChainFrom(callee);
        const bool wraps = chain.size() > 1 && OnlyWraps(chain);
        names.push_back(wraps ? std::nullopt : std::optional(NameOfChain(chain)));
        if (wraps || callee.call.kind != PartKind::kFunction) fork.named_ns += callee.ns;
      }
      for (size_t i = 0; i < names.size(); ++i) {
        const CallNode& callee = fork.callees[i];
        if (!names[i] || Opens(callee, fork, caller.ns, level)) {
          open.push_back(callee);
        } else {
          add(IsWorthListing(callee, caller.call) ? *names[i] : LoopCall{PartKind::kOther}, callee);
        }
      }
    }
    return branches;
  }

  // Whether the chain is just a way to reach a standard part. A function that runs the model has a
  // purpose of its own, such as to generate or to evaluate.
  static bool OnlyWraps(const std::vector<CallNode>& chain) {
    const PartKind last = chain.back().call.kind;
    if (!IsStandard(last) || std::ranges::count(chain, PartKind::kSpan, KindOfNode) > 0)
      return false;
    if (IsCompiledCall(chain.front().call)) return false;
    const auto has_purpose = [](const CallNode& link) {
      return FamiliarityOf(link.call) > 0 && !absl::EndsWith(link.call.name, "__call__") &&
             !absl::EndsWith(link.call.name, "forward");
    };
    const bool runs_model =
        last == PartKind::kForward || last == PartKind::kPrefill || last == PartKind::kDecode;
    return !runs_model || std::ranges::none_of(chain.begin(), chain.end() - 1, has_purpose);
  }

  // Of equally familiar calls this is the outermost. Of a library's private ones it is the
  // innermost, which is the most specific.
  static LoopCall NameOfChain(const std::vector<CallNode>& chain) {
    LoopCall name = chain.front().call;
    for (const CallNode& link : chain) {
      if (IsStandard(link.call.kind)) break;
      if (FamiliarityOf(link.call) > FamiliarityOf(name) ||
          (FamiliarityOf(name) == 0 && OriginOf(link.call.file) == Origin::kLibrary)) {
        name = link.call;
      }
    }
    return name;
  }

  StepParts PartsOf(const CallNode& node, int level) const {
    StepParts parts;
    CallNode rest;
    for (auto& [name, branch] : Branches(node, level)) {
      const bool is_listed =
          IsStandard(name.kind) || (name.kind != PartKind::kOther && level <= kDeepestLevel &&
                                    branch.ns >= kSmallestPart * root_.ns);
      if (!is_listed) {
        rest.Add(branch);
        if (level > kDeepestLevel) AddStandardParts(branch, parts);
        continue;
      }
      StepPart& part = parts.emplace_back(Describe(name, branch));
      if (name.kind != PartKind::kOwnCode) part.parts = PartsInside(part, branch, level + 1);
    }
    if (level == 0 && rest.ns > 0) parts.push_back(Describe(rest.call, rest));
    std::ranges::stable_sort(parts, std::greater(), &StepPart::ns);
    return parts;
  }

  StepParts PartsInside(const StepPart& part, const CallNode& node, int level) const {
    if (part.kind == PartKind::kForward) {
      if (StepParts lines = LinesOfLikeModels(node, level); !lines.empty()) return lines;
    }
    StepParts parts = PartsOf(node, level);
    // A part that only repeats the one around it says nothing.
    if (parts.size() == 1 && parts[0].name == part.name && parts[0].file == part.file &&
        !IsStandard(parts[0].kind)) {
      return std::move(parts[0].parts);
    }
    return parts;
  }

  // Divides a forward pass by the lines that call a model, if two of them call models of one class,
  // as with a teacher and its student. Otherwise the modules' names say more.
  StepParts LinesOfLikeModels(const CallNode& forward, int level) const {
    std::map<SourceLine, CallNode> lines;
    for (const auto& [path, depth] : forward.members)
      AddMember(path, depth, lines[paths_[path].model_caller]);
    std::erase_if(lines, [&](const auto& line) {
      return line.first.number == 0 || line.second.ns < kSmallestPart * root_.ns;
    });
    std::set<LoopCall> models;
    for (const auto& [line, node] : lines) {
      const Fork fork = ForkAt(node);
      models.insert(fork.callees.empty() ? LoopCall() : fork.callees[0].call);
    }
    if (models.size() == lines.size()) return {};
    StepParts parts;
    for (const auto& [line, node] : lines) {
      StepPart& part = parts.emplace_back(Describe({PartKind::kLine, "", line.file}, node));
      part.line = line.number;
      part.parts = PartsOf(node, level);
    }
    std::ranges::stable_sort(parts, std::greater(), &StepPart::ns);
    return parts;
  }

  // Adds the outermost standard parts below the node, however deep they lie.
  void AddStandardParts(const CallNode& node, StepParts& parts) const {
    for (const auto& [path, depth] : node.members) {
      StepParts* siblings = &parts;
      for (const LoopCall& call : std::span(paths_[path].calls).subspan(depth)) {
        if (!IsStandard(call.kind)) continue;
        auto part = std::ranges::find(*siblings, call.kind, &StepPart::kind);
        if (part == siblings->end()) part = siblings->insert(part, {.kind = call.kind});
        AddPath(path, *part);
        siblings = &part->parts;
      }
    }
  }

  void AddPath(uint32_t path, StepPart& part) const {
    part.paths.push_back(path);
    part.ns += paths_[path].ns;
    part.category_ns[paths_[path].category] += paths_[path].ns;
  }

  StepPart Describe(const LoopCall& name, const CallNode& node) const {
    StepPart part{
        .kind = name.kind, .name = std::string(name.name), .file = std::string(name.file)};
    std::map<int, double> lines;
    for (const auto& [path, depth] : node.members) {
      AddPath(path, part);
      if (name.kind == PartKind::kOwnCode) lines[paths_[path].line] += paths_[path].ns;
    }
    if (!lines.empty())
      part.line = std::ranges::max_element(lines, {}, &std::pair<const int, double>::second)->first;
    return part;
  }

  std::span<const LoopPath> paths_;
  CallNode root_;
};

}  // namespace

StepParts DivideIntoParts(std::span<const LoopPath> paths) { return PartDivider(paths).Divide(); }

}  // namespace stepscope

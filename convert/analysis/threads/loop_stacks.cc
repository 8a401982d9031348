#include "convert/analysis/threads/loop_stacks.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

// These limits keep the number of distinct paths small, however long the job runs.
constexpr size_t kMaxLoopFrames = 48;
constexpr size_t kMaxFramesInPart = 6;
constexpr int kMaxInternalFramesInRow = 3;

// One decorator wraps many functions, which would all seem to be one callee.
bool OnlyPassesCallOn(std::string_view function, Origin origin) {
  constexpr std::string_view kWrappers[] = {"wrapper", "_wrapper", "wrapped", "inner",
                                            "wrapped_fn"};
  const std::string_view name = function.substr(function.rfind('.') + 1);
  if (absl::StartsWith(name, "<")) return name != "<module>";
  if (origin != Origin::kUser && absl::StrContains(function, "<locals>"))
    return !IsOptimizersClosure(name);
  return std::ranges::count(kWrappers, name) > 0;
}

}  // namespace

LoopStacks::Shortened LoopStacks::Read(StackId stack) {
  const auto [entry, added] = stacks_.try_emplace(stack);
  if (added) entry->second = Interpret(stack);
  return entry->second;
}

LoopStacks::Function LoopStacks::FunctionOf(Frame frame) {
  const auto [entry, added] = functions_.try_emplace({frame.file, frame.function});
  if (!added) return entry->second;
  const std::string& file = symbols_.text(frame.file);
  const std::string& name = symbols_.text(frame.function);
  const Origin origin = OriginOf(file);
  const Role role = RoleOf(file, name);
  const PartKind part =
      origin == Origin::kUser
          ? PartKind::kOther
          : PartOfLibraryFunction(ShortPath(file), name).value_or(PartKind::kOther);
  Function& function = entry->second;
  function.origin = origin;
  function.role = role;
  function.passes_on = role == Role::kPlumbing || role == Role::kImport || role == Role::kLoader ||
                       (file != kAnnotationFile && OnlyPassesCallOn(name, origin));
  function.is_module = absl::EndsWith(name, ".forward");
  function.is_backward = origin == Origin::kLibrary && absl::EndsWith(name, ".backward");
  function.is_call = origin == Origin::kLibrary && name == "Module.__call__";
  function.is_beside_model = part == PartKind::kFunction;
  if (part != PartKind::kOther && !function.is_beside_model) function.part = part;
  return function;
}

// A transform then seems to be called as a plain function is.
std::vector<Frame> LoopStacks::WithoutCallsOfTransforms(StackId stack) {
  std::vector<Frame> frames;
  for (const Frame& frame : symbols_.Frames(stack)) {
    while (FunctionOf(frame).is_beside_model && !frames.empty() &&
           FunctionOf(frames.back()).part == PartKind::kForward) {
      frames.pop_back();
    }
    frames.push_back(frame);
  }
  return frames;
}

LoopStacks::Shortened LoopStacks::Interpret(StackId stack) {
  Shortened result;
  std::vector<Frame> kept;
  bool in_part = false;
  PartKind part{};
  size_t part_begin = 0;
  int internal_frames = 0;
  bool in_call = false;
  for (const Frame& frame : WithoutCallsOfTransforms(stack)) {
    const Function function = FunctionOf(frame);
    const bool is_users = function.origin == Origin::kUser;
    if (function.role == Role::kThreadStart) {
      kept.clear();
      in_part = false;
      part_begin = 0;
      continue;
    }
    // A library's module with a __call__ of its own may bypass the framework's.
    const bool bypasses = std::exchange(in_call, function.is_call) && function.is_module &&
                          !function.is_beside_model && !in_part;
    const std::optional<PartKind> begun = bypasses ? PartKind::kForward : function.part;
    if (begun && (!in_part || *begun != part) && kept.size() < 2 * kMaxLoopFrames) {
      // Checkpointing recomputes inside whichever backward function first needs an activation.
      if (in_part && begun == PartKind::kRecompute) kept.resize(part_begin);
      // Two models of one class differ only in the lines that call them.
      const bool calls_model = !in_part && begun == PartKind::kForward && !kept.empty();
      const uint32_t line = calls_model ? kept.back().line : 0;
      in_part = true;
      part = *begun;
      result.runs_module |= part == PartKind::kForward || part == PartKind::kRecompute;
      kept.push_back({symbols_.Intern(NameOf(part)), symbols_.Intern(kPartCallFile), line});
      part_begin = kept.size();
      internal_frames = 0;
    }
    if (function.part || function.passes_on) continue;
    if (in_part && part == PartKind::kOptimizer &&
        IsOptimizersClosure(symbols_.text(frame.function)))
      in_part = false;
    const bool is_internal = !is_users && function.origin != Origin::kLibrary;
    internal_frames = is_internal ? internal_frames + 1 : 0;
    // Of a pass, only the modules, the autograd functions and the user's hooks are worth telling
    // apart.
    const bool in_pass = in_part && part != PartKind::kData && part != PartKind::kOptimizer;
    const bool tells = in_pass ? is_users || function.is_module || function.is_backward
                               : internal_frames <= (in_part ? 0 : kMaxInternalFramesInRow);
    const auto again = std::find_if(
        kept.begin() + static_cast<ptrdiff_t>(part_begin), kept.end(), [&](const Frame& outer) {
          return outer.function == frame.function && outer.file == frame.file;
        });
    if (tells) kept.erase(again, kept.end());  // Recursion counts as one call.
    if (tells && kept.size() < (in_part ? part_begin + kMaxFramesInPart : kMaxLoopFrames))
      kept.push_back({frame.function, frame.file, is_users ? frame.line : 0});
    const bool is_import =
        !is_users && symbols_.text(frame.function) == "<module>" && kept.size() > 1;
    if (is_import || function.role == Role::kCompile || function.role == Role::kCheckpoint) break;
  }
  for (Frame& frame : kept) {
    if (&frame != &kept.back() && symbols_.text(frame.file) != kPartCallFile) frame.line = 0;
    result.path = symbols_.Push(result.path, frame);
  }
  return result;
}

}  // namespace stepscope

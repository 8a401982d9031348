#include "convert/analysis/threads/stack_facts.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

constexpr int kMaxLibraryFrames = 5;
// A library that runs the loop may go this much deeper before its time forks.
constexpr int kMaxFramesOfLibraryLoop = 20;

std::string_view MethodOf(std::string_view function) {
  return function.substr(function.rfind('.') + 1);
}

// A lambda or a comprehension is part of the function that it is written in.
bool IsAnonymous(std::string_view function) {
  constexpr std::string_view kUnnamed[] = {"<lambda>", "<genexpr>", "<listcomp>", "<dictcomp>",
                                           "<setcomp>"};
  return std::ranges::any_of(kUnnamed, [&](auto name) { return absl::EndsWith(function, name); });
}

bool OnlyPassesOn(Role role) {
  return role == Role::kPlumbing || role == Role::kLoader || role == Role::kModel ||
         role == Role::kModule;
}

}  // namespace

const StackFacts& StackReader::Read(StackId stack) {
  const auto [entry, added] = facts_.try_emplace(stack);
  if (added && stack != kNoStack) entry->second = Interpret(stack);
  return entry->second;
}

StackFacts StackReader::Interpret(StackId stack) {
  StackFacts facts;
  const Frame leaf = symbols_.leaf(stack);
  const uint64_t file = Fingerprint(symbols_.text(leaf.file));
  facts.function_fingerprint = Fingerprint(symbols_.text(leaf.function), file);
  facts.line_fingerprint = Fingerprint(absl::StrCat(leaf.line), facts.function_fingerprint);

  facts.is_annotation = symbols_.text(leaf.file) == kAnnotationFile;
  KnownFrames frames = OwnFrames(stack);
  CollapseImport(frames);
  if (frames.empty()) return facts;
  facts.leaf_origin = frames.back().origin;
  size_t user_end = 0;
  for (size_t i = 0; i < frames.size(); ++i) {
    facts.in_module |= frames[i].role == Role::kModule;
    if (IsOptimizersClosure(symbols_.text(frames[i].frame.function))) facts.in_model = false;
    facts.in_model |= facts.in_module || frames[i].role == Role::kModel;
    if (frames[i].role == Role::kLoader && user_end > 0 && !facts.loader_caller) {
      facts.loader_caller = frames[user_end - 1].frame;
    }
    if (frames[i].IsUsers()) user_end = i + 1;
  }
  // Saving and compiling keep their meaning whatever they call. Otherwise the innermost role wins.
  for (const KnownFrame& frame : std::span(frames).subspan(user_end)) {
    if (facts.role == Role::kCheckpoint || facts.role == Role::kCompile) break;
    if (frame.role != Role::kNone && !OnlyPassesOn(frame.role)) facts.role = frame.role;
  }
  if (symbols_.text(frames.front().frame.file) == kPipeline &&
      (leaf.file == kNoText || symbols_.text(leaf.file) == kPipeline))
    facts.role = RoleOfPipelinePart(symbols_.text(leaf.function));
  facts.path = PathOf(frames, user_end);
  if (user_end > 0) {
    facts.site = frames[user_end - 1].frame;
  } else if (facts.path != kNoStack) {
    facts.site = symbols_.leaf(facts.path);
  }
  return facts;
}

// A forked worker still has its parent's frames on its stack.
StackReader::KnownFrames StackReader::OwnFrames(StackId stack) {
  KnownFrames frames;
  for (const Frame& frame : symbols_.Frames(stack)) {
    const auto [entry, added] = functions_.try_emplace({frame.file, frame.function});
    const std::string& file = symbols_.text(frame.file);
    if (added) entry->second = {OriginOf(file), RoleOf(file, symbols_.text(frame.function))};
    const auto [origin, role] = entry->second;
    if (role == Role::kThreadStart) {
      frames.clear();
      continue;
    }
    if (origin == Origin::kLibrary && !frames.empty() && frames.back().role == Role::kModule &&
        PartOfLibraryFunction(ShortPath(file), symbols_.text(frame.function)) ==
            PartKind::kFunction) {
      frames.back().role = Role::kPlumbing;
    }
    frames.push_back({frame, origin, role});
  }
  return frames;
}

// All that runs under the import of a library becomes one frame, "import torch". The user's own
// modules stay as they are, since a whole training script may run while it is imported.
void StackReader::CollapseImport(KnownFrames& frames) {
  const auto is_import = [](const KnownFrame& frame) { return frame.role == Role::kImport; };
  for (auto frame = frames.begin(); frame != frames.end();) {
    if (!is_import(*frame)) {
      ++frame;
      continue;
    }
    const auto module = std::find_if_not(frame, frames.end(), is_import);
    if (module != frames.end() && module->origin == Origin::kUser) {
      frame = frames.erase(frame, module);
      continue;
    }
    std::string name = "import";
    // A package that loads its parts on first use has functions of its own in between.
    const auto body = std::find_if(module, frames.end(), [&](const KnownFrame& known) {
      return symbols_.text(known.frame.function) == "<module>";
    });
    if (body != frames.end())
      absl::StrAppend(&name, " ", ModuleOf(symbols_.text(body->frame.file)));
    while (frame != frames.begin() && (frame - 1)->origin != Origin::kUser) --frame;
    frames.erase(frame, frames.end());
    frames.push_back(
        {{symbols_.Intern(name), kNoText, 0}, Origin::kStandardLibrary, Role::kImport});
    return;
  }
}

StackId StackReader::PathOf(const KnownFrames& frames, size_t user_end) {
  StackId path = kNoStack;
  int library_frames = 0;
  int further_frames = 0;
  bool may_be_loop = user_end > 0;  // No model and no loader has been entered.
  // The library's loop that asks for a batch is not what makes it.
  const auto loader =
      std::ranges::find(frames | std::views::drop(user_end), Role::kLoader, &KnownFrame::role);
  const size_t library_begin = loader != frames.end() ? loader - frames.begin() : user_end;
  for (size_t i = 0; i < frames.size() && library_frames < kMaxLibraryFrames; ++i) {
    const KnownFrame& known = frames[i];
    may_be_loop &=
        known.role != Role::kModule && known.role != Role::kModel && known.role != Role::kLoader;
    if (path != kNoStack && IsAnonymous(symbols_.text(known.frame.function))) continue;
    if (known.IsUsers()) {
      path = symbols_.Push(path, known.frame);
    } else if (i >= library_begin && !OnlyPassesOn(known.role)) {
      // Wrappers, such as an environment's, hand a call on to a method of the same name.
      const bool is_handed_on = MethodOf(symbols_.text(known.frame.function)) != "forward" &&
                                path != kNoStack &&
                                MethodOf(symbols_.text(known.frame.function)) ==
                                    MethodOf(symbols_.text(symbols_.leaf(path).function));
      const bool goes_further = known.origin == Origin::kLibrary && (may_be_loop || is_handed_on) &&
                                further_frames < kMaxFramesOfLibraryLoop;
      ++(goes_further ? further_frames : library_frames);
      // A library's lines are of no use to the user, and would multiply the paths.
      path = symbols_.Push(path, {known.frame.function, known.frame.file, 0});
      if (known.role == Role::kAnomalyMode) return path;
    }
  }
  // This frame is the evidence for a finding, however deep in a library it lies.
  const auto anomaly = std::ranges::find(frames, Role::kAnomalyMode, &KnownFrame::role);
  if (anomaly != frames.end())
    path = symbols_.Push(path, {anomaly->frame.function, anomaly->frame.file, 0});
  return path;
}

}  // namespace stepscope

// Divides a mean step by what the program was doing. The parts come from the call tree of the
// loop's thread: go down while one callee holds nearly all of the time, and take the callees at the
// first fork.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "convert/analysis/parts/loop_paths.h"

namespace stepscope {

struct StepPart {
  PartKind kind = PartKind::kOther;
  std::string name;  // A span's, or a function's with its class. Empty for the other kinds.
  std::string file;  // A function's or a line's.
  int line = 0;      // Of kLine. For kOwnCode in the user's function, the line with the most time.
  double ns = 0;     // Of a mean step.
  ByCategory category_ns{};
  std::vector<uint32_t> paths;  // The positions of the paths that make it up.
  // The largest first. They may add up to less than this part, and are empty if it does not divide.
  std::vector<StepPart> parts;
};
using StepParts = std::vector<StepPart>;

// Each path lies in exactly one of the parts. The largest comes first.
StepParts DivideIntoParts(std::span<const LoopPath> paths);

}  // namespace stepscope

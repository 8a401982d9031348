// Reads a summary's paths of the loop, and puts each span in its place among the functions.
#pragma once

#include <compare>
#include <string_view>
#include <vector>

#include "convert/model/category.h"
#include "convert/model/parts.h"
#include "protos/summary.pb.h"

namespace stepscope {

// A function or a span with less of the step than this is not listed.
inline constexpr double kSmallestPart = 0.01;

// A function, a span or a standard part. Its texts belong to the summary.
struct LoopCall {
  PartKind kind = PartKind::kFunction;
  std::string_view name;  // Empty for a standard part.
  std::string_view file;  // Only a function has one.

  bool operator==(const LoopCall&) const = default;
  bool operator<(const LoopCall& other) const;
};

// A tf.function or a jitted function is known only by the name of its span.
inline bool IsCompiledCall(const LoopCall& call) {
  return call.kind == PartKind::kFunction && call.file.empty();
}

struct SourceLine {
  std::string_view file;
  int number = 0;

  auto operator<=>(const SourceLine&) const = default;
};

struct LoopPath {
  std::vector<LoopCall> calls;  // From the outermost in. The user's spans come first.
  int line = 0;                 // In the last call, if that is the user's function.
  SourceLine model_caller;      // The user's line that began the forward pass, if one did.
  Category category = proto::UNATTRIBUTED;
  double ns = 0;  // Of a mean step.
};

// Their times add up to the mean step of `totals`.
std::vector<LoopPath> LoopPathsOf(const proto::Summary& summary, const proto::PhaseTotals& totals);

}  // namespace stepscope

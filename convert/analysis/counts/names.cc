#include "convert/analysis/counts/names.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/match.h"
#include "convert/model/frameworks.h"

namespace stepscope {
namespace {

bool Mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return absl::StrContains(name, word); });
}

}  // namespace

bool IsAutogradsOwnOp(std::string_view op) {
  const std::string_view unnumbered = op.substr(0, op.find_last_not_of("0123456789") + 1);
  return IsBackwardOp(op) || absl::StartsWith(op, "torch::autograd::") ||
         (unnumbered.size() < op.size() && absl::EndsWith(unnumbered, "Backward"));
}

bool IsTf32Product(std::string_view kernel) {
  return Mentions(kernel, {"tf32", "xf32", "tensorop", "s1688"});
}

bool IsLayoutKernel(std::string_view kernel) {
  return Mentions(kernel, {"nchwToNhwc", "nhwcToNchw", "batched_transpose", "tensorTransform",
                           "direct_copy_kernel"});
}

}  // namespace stepscope

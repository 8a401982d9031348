#include "convert/analysis/findings/model_scope.h"

#include <algorithm>

#include "convert/model/code_map.h"
#include "convert/model/frameworks.h"

namespace stepscope {

ModelScope::ModelScope(const proto::Summary& summary, const proto::PhaseTotals& steps)
    : summary_(summary) {
  for (const proto::Charge& charge : steps.charges()) {
    if (charge.category() != proto::KERNEL_CPU || charge.scope() == proto::Charge::OUTSIDE_MODEL)
      continue;
    has_modules_ |= charge.scope() == proto::Charge::MODULE;
    for (const uint32_t frame : charge.cause()) callers_.insert(FunctionAt(frame));
  }
}

bool ModelScope::IsOutside(const proto::Charge& charge) const {
  return has_modules_ && charge.scope() == proto::Charge::OUTSIDE_MODEL &&
         std::ranges::any_of(charge.cause(), [&](uint32_t frame) {
           const Function function = FunctionAt(frame);
           const auto& [name, file] = function;
           return OriginOf(file) == Origin::kUser
                      ? !callers_.contains(function)
                      : PartOfLibraryFunction(ShortPath(file), name) == PartKind::kFunction;
         });
}

ModelScope::Function ModelScope::FunctionAt(uint32_t frame) const {
  const proto::Frame& stored = summary_.frames(static_cast<int>(frame));
  return {stored.function(), stored.file()};
}

}  // namespace stepscope

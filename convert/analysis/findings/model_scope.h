// Tells the model's own ops from those that the loop calls for other ends, such as to augment data
// or to log.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "protos/summary.pb.h"

namespace stepscope {

class ModelScope {
 public:
  ModelScope(const proto::Summary& summary, const proto::PhaseTotals& steps);

  // Whether the charge is for ops in one of the user's functions that never runs the model, or in
  // a transform or a metric. It is false if no module was seen, as any function may then be the
  // model.
  bool IsOutside(const proto::Charge& charge) const;

 private:
  using Function = std::pair<std::string, std::string>;

  Function FunctionAt(uint32_t frame) const;

  const proto::Summary& summary_;
  bool has_modules_ = false;
  std::set<Function> callers_;  // The functions that run the model.
};

}  // namespace stepscope

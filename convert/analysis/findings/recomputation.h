// The forward pass that runs again during the backward pass, as with gradient checkpointing.
#pragma once

#include <string>
#include <vector>

#include "convert/analysis/findings/steady_state.h"

namespace stepscope {

struct Finding;

struct Recomputation {
  // The autograd function that runs the model again, unless that is gradient checkpointing.
  std::string function;
};

void FindRecomputation(const SteadyState& steady, double min_ns, std::vector<Finding>& found);

}  // namespace stepscope

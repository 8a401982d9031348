// A loop that reads or writes a tensor slice by slice. The backward pass then makes a gradient of
// the whole tensor for each slice.
#pragma once

#include <vector>

#include "convert/analysis/findings/steady_state.h"

namespace stepscope {

struct Finding;

struct SlicesInLoop {
  const proto::OpSite* site = nullptr;  // Null if no line is known.
  double slices = 0;                    // In a mean step.
};

void FindSlicesInLoop(const SteadyState& steady, std::vector<Finding>& found);

}  // namespace stepscope

#pragma once

#include <optional>
#include <string>

#include "convert/findings/culprits.h"
#include "convert/findings/steady_state.h"

namespace stepscope {

// For TensorFlow and JAX, where the remedy differs from PyTorch's. Absent where it does not.
std::optional<std::string> AdviseOnTensorFlowOrJax(const SteadyState& steady,
                                                   const Culprit& culprit);

}  // namespace stepscope

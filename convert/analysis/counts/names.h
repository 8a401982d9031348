// What the names of ops and kernels say about their work.
#pragma once

#include <string_view>

namespace stepscope {

// Whether this is autograd's engine or one of its built-in nodes, which only call other ops.
bool IsAutogradsOwnOp(std::string_view op);

// Whether a kernel whose tensors are float32 multiplies them on tensor cores.
bool IsTf32Product(std::string_view kernel);

// Whether a kernel only copies a tensor, or changes its layout.
bool IsLayoutKernel(std::string_view kernel);

}  // namespace stepscope

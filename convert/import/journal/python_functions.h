#pragma once

#include "convert/model/spans.h"

namespace stepscope {

// PyTorch records a call of a torch.autograd.Function as an op, although it runs Python. Where much
// of such a function's time is in no other op, this makes its spans plain ranges, so that stack
// samples explain that time.
void ExposePythonFunctions(const Symbols& symbols, Spans& spans);

}  // namespace stepscope

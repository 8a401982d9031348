#pragma once

#include <vector>

#include "convert/timeline/timeline.h"

namespace stepscope {

// The passes over a loader that the model did not learn from. Sorted, and inside `window`.
std::vector<Interval> FindValidation(const Spans& spans, Interval window);

}  // namespace stepscope

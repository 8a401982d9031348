#pragma once

#include <optional>
#include <span>

namespace stepscope {

// How far the mean of a series may lie from the true one, 99 times in 100. Absent if it is too
// short.
std::optional<double> NoiseOfMean(std::span<const double> series);

}  // namespace stepscope

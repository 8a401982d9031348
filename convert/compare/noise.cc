#include "convert/compare/noise.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace stepscope {
namespace {

constexpr size_t kFewestValues = 3;
// Student's t for 99%, from one degree of freedom on.
constexpr double kStudent[] = {63.66, 9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25};

double Mean(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

}  // namespace

// Slow steps come in spells, so single steps would seem to agree better than they do. The means of
// a few long stretches are nearly independent.
std::optional<double> NoiseOfMean(std::span<const double> series) {
  if (series.size() < kFewestValues) return std::nullopt;
  std::vector<double> means(std::min(series.size(), std::size(kStudent) + 1));
  for (size_t i = 0; i < means.size(); ++i) {
    const size_t begin = i * series.size() / means.size();
    means[i] = Mean(series.subspan(begin, (i + 1) * series.size() / means.size() - begin));
  }
  const double mean = Mean(means);
  double squares = 0;
  for (const double value : means) squares += (value - mean) * (value - mean);
  const auto count = static_cast<double>(means.size());
  return kStudent[means.size() - 2] * std::sqrt(squares / (count - 1) / count);
}

}  // namespace stepscope

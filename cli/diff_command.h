#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stepscope {

struct DiffOptions {
  std::vector<std::string> paths;  // Two runs, or one recording for its last two.
  bool json = false;
  std::string html;
  std::optional<double> fail_above;  // A share of the earlier step.
};

// As diff's: 1 if it is slower by more than is allowed, and 2 if it cannot be compared.
int DiffCommand(const DiffOptions& options);

}  // namespace stepscope

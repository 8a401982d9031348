#pragma once

#include <string>
#include <vector>

namespace stepscope {

struct ExportOptions {
  std::vector<std::string> paths;
  std::string run;
  std::string format;
  std::string output;
};

// Returns the exit code.
int ExportCommand(const ExportOptions& options);

}  // namespace stepscope

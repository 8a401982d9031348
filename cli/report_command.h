#pragma once

#include <string>
#include <vector>

namespace stepscope {

struct ReportOptions {
  std::vector<std::string> paths;
  std::string run;
  bool json = false;
};

// Returns the exit code.
int ReportCommand(const ReportOptions& options);

}  // namespace stepscope

#pragma once

#include <climits>
#include <string>

#include "cli/network_options.h"

namespace stepscope {

struct TopOptions {
  std::string target;
  Nanos interval = 2 * kSecond;
  int count = INT_MAX;
  ClientOptions client;
};

int TopCommand(const TopOptions& options);

}  // namespace stepscope

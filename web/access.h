#pragma once

#include <string>
#include <vector>

#include "web/http_server.h"

namespace stepscope {

// Who may see a recording.
struct Access {
  // With a token, the host does not matter. With none it must be the loopback or one of `hosts`,
  // since any web site can point a name of its own at the loopback.
  absl::Status Check(const HttpRequest& request) const;

  std::string token;
  std::vector<std::string> hosts;
};

std::string RandomToken();

}  // namespace stepscope

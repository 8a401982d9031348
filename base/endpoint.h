#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace stepscope {

struct Endpoint {
  // PORT, HOST:PORT or [IPV6]:PORT, with or without grpc://. With no host it is the loopback.
  static absl::StatusOr<Endpoint> Parse(absl::string_view text);

  // No name but "localhost" is taken on trust.
  bool IsLoopback() const;
  std::string ToString() const;

  std::string host;
  int port = 0;
};

}  // namespace stepscope

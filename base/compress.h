#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace stepscope {

// As one zstd frame with a checksum, which Input undoes.
std::string Compress(absl::string_view bytes);

}  // namespace stepscope

// The encodings that a file may have been saved in.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/files.h"

namespace stepscope {

class Decoder {
 public:
  // For gzip, zstd or UTF-16, going by the first four bytes. Otherwise null.
  static std::unique_ptr<Decoder> For(absl::string_view start);

  virtual ~Decoder() = default;
  // Takes what it uses off `packed`. Returns how much of `out` it filled, or nothing on damage.
  virtual std::optional<size_t> Decode(absl::string_view& packed, std::span<char> out) = 0;
  bool at_boundary() const { return at_boundary_; }

 protected:
  bool at_boundary_ = true;
};

// Refuses a file that has swollen, so far, as no real one does.
absl::Status CheckExpansion(const Path& path, uint64_t packed_bytes, uint64_t unpacked_bytes);

}  // namespace stepscope

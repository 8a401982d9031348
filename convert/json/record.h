#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace stepscope::json {

std::optional<int64_t> ParseUnusualInteger(absl::string_view text);

// Also of "7.0", as some tools write whole numbers.
inline std::optional<int64_t> ParseInteger(absl::string_view text) {
  constexpr size_t kSafeDigits = 18;
  if (text.empty()) return std::nullopt;
  int64_t value = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9' || text.size() > kSafeDigits) return ParseUnusualInteger(text);
    value = 10 * value + (digit - '0');
  }
  return value;
}

// The scalars of an object, as they were written. An array of them is joined with commas.
class Fields {
 public:
  using Field = std::pair<absl::string_view, absl::string_view>;

  Fields() = default;
  // A copy owns its text.
  Fields(const Fields& other);
  Fields& operator=(const Fields&) = delete;

  // Empty if absent.
  [[gnu::always_inline]] absl::string_view operator[](absl::string_view key) const {
    for (const auto& [name, value] : all()) {
      if (name.size() == key.size() && std::memcmp(name.data(), key.data(), key.size()) == 0)
        return value;
    }
    return {};
  }
  [[gnu::always_inline]] std::optional<int64_t> Integer(absl::string_view key) const {
    return ParseInteger((*this)[key]);
  }
  std::span<const Field> all() const { return {fields_.data(), used_}; }

  // Both have to last until Clear(), as those from NewText() do.
  void Add(absl::string_view key, absl::string_view value) {
    if (used_ == fields_.size()) [[unlikely]]
      fields_.resize(2 * used_ + 8);
    fields_[used_++] = {key, value};
  }
  void AddCopy(absl::string_view key, absl::string_view value);
  std::string& NewText();
  void Clear() {
    used_ = 0;
    texts_used_ = 0;
  }

 private:
  std::vector<Field> fields_;
  size_t used_ = 0;
  std::deque<std::string> texts_;  // Kept, to keep their memory.
  size_t texts_used_ = 0;
};

// An object that is a top-level value, or an element of one. The top level itself comes last.
struct Record {
  std::string section;  // The top-level key. A file that is just an array is all kEvents.
  Fields fields;
  Fields args;
};

}  // namespace stepscope::json

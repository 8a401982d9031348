// Streams a trace in Chrome's JSON format as flat records, whatever its size.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/input.h"

namespace stepscope::json {

inline constexpr int kMaxDepth = 200;
inline constexpr absl::string_view kEvents = "traceEvents";

// Also of "7.0", as some tools write whole numbers.
std::optional<int64_t> ParseInteger(absl::string_view text);

// The scalars of an object, as they were written. An array of them is joined with commas.
class Fields {
 public:
  // Empty if absent.
  absl::string_view operator[](absl::string_view key) const;
  std::optional<int64_t> Integer(absl::string_view key) const { return ParseInteger((*this)[key]); }

  std::string& Add(absl::string_view key);
  void Clear() { used_ = 0; }

 private:
  std::vector<std::pair<std::string, std::string>> fields_;  // Kept, to keep their memory.
  size_t used_ = 0;
};

// An object that is a top-level value, or an element of one. The top level itself comes last.
struct Record {
  std::string section;  // The top-level key. A file that is just an array is all kEvents.
  Fields fields;
  Fields args;
};

struct Flaws {
  bool cut_off = false;
  std::vector<std::string> warnings;
};

bool LooksLikeJson(Input& input);

absl::StatusOr<Flaws> ReadRecords(Input& input, absl::FunctionRef<void(const Record&)> visit);

}  // namespace stepscope::json

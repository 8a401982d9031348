#include "convert/xplane/space_file.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace stepscope {

absl::StatusOr<SpaceFile> SpaceFile::Open(Input& input) {
  SpaceFile file;
  file.path_ = input.path();
  std::error_code ignored;
  if (!input.encoded() && std::filesystem::is_regular_file(input.path(), ignored)) {
    ASSIGN_OR_RETURN(mapping, MapFile(input.path()));
    file.mapping_ = std::move(mapping);
    return file;
  }
  constexpr size_t kPartBytes = 1 << 20;
  constexpr size_t kMaxBytes = INT32_MAX;
  // Anything else is refused by its first part, however much follows.
  const bool plausible = absl::StartsWith(input.Ahead(1), "\n");
  do {
    const absl::string_view part = input.Ahead(kPartBytes);
    if (file.unpacked_.size() + part.size() > kMaxBytes) {
      return absl::InvalidArgumentError(absl::StrCat(
          input.path().string(), " unpacks to over 2 GiB, the most that XPlane allows"));
    }
    absl::StrAppend(&file.unpacked_, part);
    input.Skip(part.size());
  } while (plausible && !input.Ahead(1).empty());
  // Where it is merely cut off, its readers will see so.
  if (!absl::IsOutOfRange(input.status())) RETURN_IF_ERROR(input.status());
  return file;
}

}  // namespace stepscope

#include "convert/recording/trace_files.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/input.h"
#include "base/status.h"
#include "convert/json/records.h"
#include "convert/kineto/kineto_reader.h"
#include "convert/recording/layout.h"
#include "convert/xplane/xplane_reader.h"
#include "convert/xprof/xprof_reader.h"

namespace stepscope {
namespace {

// Enough for DIR/<experiment>/train/plugins/profile/<run>/.
constexpr int kMaxFolderDepth = 6;
// Other metadata may come before the events.
constexpr size_t kSniffedBytes = 1 << 20;

bool MayBeTrace(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  if (absl::StrContains(path.filename().string(), kXPlaneSuffix)) return true;
  auto input = Input::Open(path);
  if (!input.ok()) return absl::StrContains(path.filename().string(), ".json");
  if (!json::LooksLikeJson(*input)) return false;
  const absl::string_view start = input->Ahead(kSniffedBytes);
  return absl::StrContains(start, "\"traceEvents\"") || absl::StrContains(start, "\"ph\"");
}

absl::Status ReadFolder(const Path& folder, int depth, TimelineReceiver receive) {
  for (const Path& path : ListFolder(folder)) {
    if (path.filename().string()[0] == '.') continue;
    if (IsFolder(path)) {
      if (depth < kMaxFolderDepth) RETURN_IF_ERROR(ReadFolder(path, depth + 1, receive));
    } else if (MayBeTrace(path)) {
      absl::StatusOr<Timeline> timeline = ReadTrace(path);
      if (absl::IsNotFound(timeline.status())) continue;
      RETURN_IF_ERROR(receive(std::move(timeline), path));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Timeline> ReadTrace(const Path& path) {
  ASSIGN_OR_RETURN(input, Input::Open(path));
  if (json::LooksLikeJson(input)) return ReadKineto(input);
  ASSIGN_OR_RETURN(file, SpaceFile::Open(input));
  return IsOurs(file) ? ReadXPlane(file) : ReadXProf(file);
}

absl::Status ReadTraces(const Path& path, TimelineReceiver receive) {
  if (!IsFolder(path)) return receive(ReadTrace(path), path);
  bool found = false;
  RETURN_IF_ERROR(ReadFolder(path, 0, [&](absl::StatusOr<Timeline>&& timeline, const Path& file) {
    found = true;
    return receive(std::move(timeline), file);
  }));
  if (found) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      path.string(), " holds no recording, no .xplane.pb file and no trace of torch.profiler"));
}

}  // namespace stepscope

#include "convert/recording/layout.h"

#include <google/protobuf/util/json_util.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "base/version.h"

namespace stepscope {
namespace {

constexpr char kRunsFolder[] = "stepscope";
constexpr char kManifestFile[] = "run.json";
constexpr char kSummariesFolder[] = "summaries";

std::string ToJson(const proto::Manifest& manifest) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string json;
  google::protobuf::util::MessageToJsonString(manifest, &json, options);
  return json;
}

std::string SafeInFileName(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return !absl::ascii_isalnum(c) && c != '-' && c != '.'; }, '_');
  if (text.starts_with('.')) text[0] = '_';  // It would be hidden.
  return text;
}

std::string HostAndRank(const proto::Segment& segment) {
  return absl::StrCat(SafeInFileName(segment.host()), "_rank", segment.rank());
}

// Takes "-0012" off the end of `name`.
bool ConsumeNumber(absl::string_view& name, int& number) {
  const size_t dash = name.rfind('-');
  if (dash == absl::string_view::npos || !absl::SimpleAtoi(name.substr(dash + 1), &number)) {
    return false;
  }
  name = name.substr(0, dash);
  return true;
}

}  // namespace

absl::StatusOr<RunFolder> RunFolder::Create(const Path& root, const proto::Manifest& manifest) {
  std::error_code error;
  const Path runs = std::filesystem::absolute(root, error).lexically_normal() / kRunsFolder;
  if (!error) std::filesystem::create_directories(runs, error);
  if (error) return FileError("write to", root, error.value());

  const absl::Time started = absl::UnixEpoch() + absl::Seconds(manifest.started_unix_s());
  const std::string name = absl::FormatTime("%Y_%m_%d_%H_%M_%S", started, absl::LocalTimeZone());
  Path folder = runs / name;
  for (int twin = 2; mkdir(folder.c_str(), 0777) != 0; ++twin) {
    if (errno != EEXIST) return FileError("write to", root, errno);
    folder = runs / absl::StrCat(name, "_", twin);
  }
  RunFolder run(folder, manifest);
  absl::Status status = WriteFileAtomically(folder / kManifestFile, ToJson(manifest));
  if (status.ok() && mkdir(run.journals().c_str(), 0777) != 0) {
    status = FileError("create", run.journals(), errno);
  }
  if (status.ok()) return run;
  run.Remove();
  return status;
}

absl::StatusOr<RunFolder> RunFolder::Open(const Path& folder) {
  const Path path = folder / kManifestFile;
  ASSIGN_OR_RETURN(text, ReadFile(path));
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  proto::Manifest manifest;
  const std::string json(absl::StripPrefix(text, "\uFEFF"));
  if (!google::protobuf::util::JsonStringToMessage(json, &manifest, options).ok() ||
      manifest.format_version() == 0) {
    return absl::DataLossError(absl::StrCat(path.string(), " is not the description of a run"));
  }
  if (manifest.format_version() > kRecordingVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " has format version ", manifest.format_version(), ", and this stepscope ",
        "reads up to ", kRecordingVersion, "; upgrade to read it"));
  }
  std::error_code error;
  Path absolute = std::filesystem::canonical(folder, error);
  if (error) return FileError("open", folder, error.value());
  return RunFolder(std::move(absolute), std::move(manifest));
}

bool RunFolder::IsRun(const Path& folder) { return Exists(folder / kManifestFile); }

// By the manifest's time, since names are local time and can go backwards. One that cannot be read
// might be the newest, so it is placed by its name.
std::vector<Path> RunFolder::List(const Path& root) {
  if (IsRun(root)) return {root};
  std::vector<std::pair<double, Path>> runs;
  for (const Path& folder : ListFolder(root / kRunsFolder)) {
    if (!IsRun(folder)) continue;
    const auto run = Open(folder);
    const double by_name = runs.empty() ? 0 : runs.back().first;
    runs.emplace_back(run.ok() ? run->manifest().started_unix_s() : by_name, folder);
  }
  std::ranges::stable_sort(runs, {}, &std::pair<double, Path>::first);
  std::vector<Path> folders;
  for (auto& [started, folder] : runs) folders.push_back(std::move(folder));
  return folders;
}

absl::StatusOr<Path> RunFolder::Choose(const Path& root, const std::vector<Path>& runs,
                                       const std::string& name) {
  if (name.empty()) return runs.back();
  const auto found = std::ranges::find(runs, Path(name), &Path::filename);
  if (found != runs.end()) return *found;
  const auto append_name = [](std::string* out, const Path& run) { *out += run.filename(); };
  return absl::InvalidArgumentError(absl::StrCat(root.string(), " has no run called ", name,
                                                 "; it has ",
                                                 absl::StrJoin(runs, ", ", append_name)));
}

Path XPlanePath(const Path& root, const proto::Segment& segment, int number) {
  return root / "plugins" / "profile" /
         absl::StrFormat("%s-%04d", SafeInFileName(segment.run()), number) /
         absl::StrCat(HostAndRank(segment), kXPlaneSuffix);
}

RunFolder::SegmentFiles RunFolder::FilesOf(const proto::Segment& segment) const {
  return FilesOf(HostAndRank(segment), segment.number());
}

RunFolder::SegmentFiles RunFolder::FilesOf(const std::string& host_and_rank, int number) const {
  const std::string suffix = absl::StrFormat("-%04d", number);
  return {folder_ / kSummariesFolder / absl::StrCat(host_and_rank, suffix, ".pb"),
          profiles() / (name() + suffix) / absl::StrCat(host_and_rank, kXPlaneSuffix)};
}

std::vector<RunFolder::SegmentFiles> RunFolder::Segments() const {
  std::set<std::pair<std::string, int>> found;
  int number = 0;
  for (const Path& file : ListFolder(folder_ / kSummariesFolder)) {
    const std::string file_name = file.filename();
    absl::string_view rank = file_name;
    if (file_name[0] != '.' && absl::ConsumeSuffix(&rank, ".pb") && ConsumeNumber(rank, number)) {
      found.emplace(rank, number);
    }
  }
  for (const Path& folder : ListFolder(profiles())) {
    const std::string folder_name = folder.filename();
    absl::string_view run = folder_name;
    if (!ConsumeNumber(run, number) || run != name()) continue;
    for (const Path& file : ListFolder(folder)) {
      const std::string file_name = file.filename();
      absl::string_view rank = file_name;
      if (file_name[0] != '.' && absl::ConsumeSuffix(&rank, kXPlaneSuffix))
        found.emplace(rank, number);
    }
  }
  std::vector<SegmentFiles> segments;
  segments.reserve(found.size());
  for (const auto& [rank, segment] : found) segments.push_back(FilesOf(rank, segment));
  return segments;
}

absl::Status RunFolder::SetCommand(const std::vector<std::string>& command) {
  manifest_.mutable_command()->Assign(command.begin(), command.end());
  return WriteFileAtomically(folder_ / kManifestFile, ToJson(manifest_));
}

void RunFolder::RemoveJournals() const {
  std::error_code ignored;
  std::filesystem::remove_all(journals(), ignored);
}

void RunFolder::Remove() const {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

}  // namespace stepscope

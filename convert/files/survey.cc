#include "convert/files/survey.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "base/text.h"
#include "convert/files/paths.h"
#include "convert/timeline/interval.h"

namespace stepscope {
namespace {

// Fewer calls than this have no pattern.
constexpr double kLeastCalls = 20;
constexpr double kTinyReadBytes = 1024;
constexpr double kTinyReadsPerOpen = 8;
// The page cache answers in microseconds, and gives several gigabytes a second.
constexpr double kSlowCallNs = 100 * kMicrosecond;
constexpr double kSlowBytesPerNs = 0.5;
constexpr size_t kFoldersInName = 30;

// Python looks for its modules in folders that hold no data, and those do not count.
int DepthOfData(const std::vector<Folder>& folders, size_t most) {
  std::vector<absl::string_view> paths;
  for (const Folder& folder : folders) {
    if (folder.files > 0) paths.push_back(folder.path);
  }
  return paths.empty() ? 1 : DepthToFit(paths, most);
}

void AddTo(Folder& sum, const Folder& part) {
  sum.files += part.files;
  sum.counts += part.counts;
}

}  // namespace

Pattern PatternOf(const Counts& counts) {
  const double reads = counts.Of(proto::READ_CALLS);
  const double bytes = counts.Of(proto::READ_BYTES);
  const double opens = counts.Of(proto::OPENS);
  const double others = opens + counts.Of(proto::OTHER_CALLS);
  const double read_ns = counts.Of(proto::READ_NS);
  const double other_ns = counts.Of(proto::OTHER_NS);
  if (reads + others < kLeastCalls || counts.Of(proto::WRITE_NS) > std::max(read_ns, other_ns) ||
      counts.Of(proto::WRITE_BYTES) > 2 * bytes) {
    return Pattern::kNone;
  }
  const bool tiny = bytes < kTinyReadBytes * reads && reads > kTinyReadsPerOpen * opens;
  if (tiny && reads >= others / 3) return Pattern::kTinyReads;
  if (other_ns > read_ns) return Pattern::kMetadata;
  return read_ns > kSlowCallNs * reads && bytes < kSlowBytesPerNs * read_ns ? Pattern::kSlowStorage
                                                                            : Pattern::kNone;
}

IoSurvey::IoSurvey(IoAccounts& accounts) : accounts_(accounts) {
  accounts.ranges.Compact();
  sharing_ = FindSharing(accounts.ranges);
  for (const Sharing& sharing : sharing_) main_files_[sharing.main_file];
  absl::flat_hash_map<absl::string_view, size_t> places;
  for (size_t index = 0; index < accounts.files.size(); ++index) {
    const FileTable::Entry entry = accounts.files[index];
    const auto [place, added] = places.try_emplace(entry.folder, folders_.size());
    if (added) folders_.push_back({entry.folder});
    AddTo(folders_[place->second], {"", entry.is_file() ? 1U : 0U, entry.counts});
    if (entry.counts[proto::READ_BYTES] == 0) continue;
    const std::string path = entry.path();
    if (const auto main = main_files_.find(Fingerprint(path)); main != main_files_.end())
      main->second = path;
  }
  shown_depth_ = DepthOfData(folders_, kFoldersInName);
}

std::vector<Folder> IoSurvey::Folders(size_t most) const {
  const int depth = DepthOfData(folders_, most);
  std::map<absl::string_view, Folder> sums;
  for (const Folder& folder : folders_) {
    const absl::string_view path = CutToDepth(folder.path, depth);
    AddTo(sums.try_emplace(path, Folder{path}).first->second, folder);
  }
  std::vector<Folder> folders;
  for (const auto& [path, sum] : sums) folders.push_back(sum);
  std::ranges::stable_sort(folders, std::greater(),
                           [](const Folder& folder) { return folder.counts.ns(); });
  if (folders.size() > most) folders.resize(most);
  return folders;
}

Folder IoSurvey::Below(absl::string_view folder) const {
  Folder sum{folder};
  for (const Folder& candidate : folders_) {
    if (absl::StartsWith(EscapedUtf8(candidate.path), folder)) AddTo(sum, candidate);
  }
  return sum;
}

std::string IoSurvey::MountOf(absl::string_view folder) const {
  const auto found = accounts_.mounts.lower_bound(std::string(folder));
  return found != accounts_.mounts.end() && absl::StartsWith(found->first, folder) ? found->second
                                                                                   : "";
}

std::string IoSurvey::PathOf(const Sharing& sharing) const {
  const std::string& file = main_files_.at(sharing.main_file);
  return EscapedUtf8(sharing.one_file ? file : CutToDepth(FolderOf(file), shown_depth_));
}

}  // namespace stepscope

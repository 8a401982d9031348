#include "convert/journal/journal_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace stepscope {
namespace {

constexpr uint32_t kMaxMisses = 1000;
// So many of the newest may be still to come, and are looked for by name.
constexpr uint32_t kMostAwaited = 4096;

// Both kinds of first page start with a magic number and a version.
template <typename Page>
absl::StatusOr<Mapping> MapFirstPage(const Path& path, uint64_t magic) {
  const Descriptor file(path, O_RDONLY);
  struct stat status{};
  if (!file.ok() || fstat(file.get(), &status) != 0) return FileError("read", path, errno);
  const auto damaged = [&](absl::string_view cause) {
    return absl::DataLossError(absl::StrCat(path.string(), " ", cause));
  };
  if (status.st_size < static_cast<off_t>(sizeof(Page))) return damaged("is cut off in its header");
  Mapping mapping(file, 0, sizeof(Page));
  if (mapping.bytes().empty()) return FileError("map", path, errno);
  const auto& page = *reinterpret_cast<const Page*>(mapping.bytes().data());
  const uint64_t found = journal::Load(page.magic);
  if (found == 0) return damaged("is empty: its process ended as it began");
  if (found != magic) return damaged("does not start as a journal does");
  if (page.version != journal::kFormatVersion) {
    return damaged(absl::StrCat("has format version ", page.version, "; upgrade stepscope"));
  }
  return mapping;
}

}  // namespace

absl::StatusOr<JournalHeader> JournalHeader::Open(const Path& path) {
  ASSIGN_OR_RETURN(page, MapFirstPage<journal::FileHeader>(path, journal::kFileMagic));
  return JournalHeader(path, std::move(page));
}

absl::StatusOr<JournalFolder> JournalFolder::Open(const Path& folder) {
  const Path path = folder / journal::kControlFile;
  ASSIGN_OR_RETURN(page, MapFirstPage<journal::Control>(path, journal::kControlMagic));
  return JournalFolder(folder, std::move(page));
}

std::vector<JournalHeader> JournalFolder::TakeNew() {
  const uint32_t count = journal::Load(control().journal_count);
  if (count > uint64_t{next_serial_} + kMostAwaited) ExpectListed(count - kMostAwaited);
  while (next_serial_ < count) expected_.push_back({next_serial_++});
  std::vector<JournalHeader> found;
  std::erase_if(expected_, [&](Expected& expected) {
    if (auto header = JournalHeader::Open(PathOf(expected.serial)); header.ok()) {
      found.push_back(*std::move(header));
      return true;
    }
    if (++expected.misses < kMaxMisses) return false;
    given_up_.push_back(expected.serial);
    return true;
  });
  return found;
}

// Most of a long run's have been deleted, and a damaged count may be in the billions.
void JournalFolder::ExpectListed(uint32_t end) {
  for (const Path& file : ListFolder(folder_)) {
    uint32_t serial = 0;
    if (absl::SimpleAtoi(file.stem().string(), &serial) && file == PathOf(serial) &&
        serial >= next_serial_ && serial < end) {
      expected_.push_back({serial});
    }
  }
  std::ranges::sort(expected_, {}, &Expected::serial);
  next_serial_ = end;
}

std::vector<absl::Status> JournalFolder::Unreadable() const {
  std::vector<uint32_t> serials = given_up_;
  for (const Expected& expected : expected_) serials.push_back(expected.serial);
  std::vector<absl::Status> errors;
  for (const uint32_t serial : serials) {
    if (!Exists(PathOf(serial))) continue;
    const absl::Status status = JournalHeader::Open(PathOf(serial)).status();
    errors.push_back(status.ok() ? FileError("read", PathOf(serial), ETIMEDOUT) : status);
  }
  return errors;
}

Path JournalFolder::PathOf(uint32_t serial) const {
  return folder_ / absl::StrCat(serial, journal::kJournalSuffix);
}

}  // namespace stepscope

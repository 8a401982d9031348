// Finding the journals of a job, while it runs or afterwards.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/files.h"
#include "profiler/journal/format.h"

namespace stepscope {

// A live view of one journal's header.
class JournalHeader {
 public:
  static absl::StatusOr<JournalHeader> Open(const Path& path);

  const journal::FileHeader& operator*() const { return *operator->(); }
  const journal::FileHeader* operator->() const {
    return reinterpret_cast<const journal::FileHeader*>(page_->bytes().data());
  }
  const Path& path() const { return path_; }

 private:
  JournalHeader(Path path, Mapping page)
      : path_(std::move(path)), page_(std::make_shared<Mapping>(std::move(page))) {}

  Path path_;
  std::shared_ptr<const Mapping> page_;
};

class JournalFolder {
 public:
  static absl::StatusOr<JournalFolder> Open(const Path& folder);

  const Path& path() const { return folder_; }

  // Live.
  const journal::Control& control() const {
    return *reinterpret_cast<const journal::Control*>(control_->bytes().data());
  }

  // The journals that have appeared since the last call. Costs no system call when there are none.
  std::vector<JournalHeader> TakeNew();

  // Why each journal that exists and has not been taken cannot be read.
  std::vector<absl::Status> Unreadable() const;

 private:
  // A process takes its serial before it writes its header, and may be killed in between.
  struct Expected {
    uint32_t serial;
    uint32_t misses = 0;
  };

  JournalFolder(Path folder, Mapping control)
      : folder_(std::move(folder)), control_(std::make_shared<Mapping>(std::move(control))) {}
  void ExpectListed(uint32_t end);
  Path PathOf(uint32_t serial) const;

  Path folder_;
  std::shared_ptr<const Mapping> control_;
  uint32_t next_serial_ = 0;
  std::vector<Expected> expected_;
  std::vector<uint32_t> given_up_;
};

}  // namespace stepscope

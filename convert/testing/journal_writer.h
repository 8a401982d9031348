#pragma once

#include <cstdlib>
#include <memory>
#include <string_view>

#include "base/files.h"
#include "profiler/journal/control.h"
#include "profiler/journal/thread_log.h"

namespace stepscope::test {

// A folder of journals with the launcher's and one process's, written by the real writer.
class JournalWriter {
 public:
  explicit JournalWriter(const Path& folder)
      : folder_(folder), control_(journal::CreateControl(folder.c_str())) {
    if (control_ == nullptr ||
        !launcher_.Create(folder.c_str(), *control_, journal::kNoRank, false) ||
        !file_.Create(folder.c_str(), *control_, journal::kNoRank, false)) {
      std::abort();
    }
  }

  Path path() const { return folder_ / "1.journal"; }
  const journal::Control& control() const { return *control_; }
  const journal::FileHeader& header() const { return file_.header(); }

  journal::NameId Name(SpanKind kind, std::string_view text) { return names_->Intern(kind, text); }
  std::unique_ptr<journal::ThreadLog> NewLog() {
    return std::make_unique<journal::ThreadLog>(file_, *names_);
  }
  // A further process, which does nothing. Returns its serial.
  uint32_t AddRank(int32_t rank) {
    journal::JournalFile file;
    if (!file.Create(folder_.c_str(), *control_, rank, false)) std::abort();
    return file.header().serial;
  }

 private:
  Path folder_;
  journal::Control* control_;
  journal::JournalFile launcher_;
  journal::JournalFile file_;
  std::unique_ptr<journal::NameTable> names_ = std::make_unique<journal::NameTable>();
};

}  // namespace stepscope::test

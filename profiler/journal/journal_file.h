#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>

#include "profiler/journal/format.h"

namespace stepscope::journal {

class RawFile;

// One process's journal: its header, and the supply of chunks. It keeps no descriptor open.
// After Create(), all is safe from any thread.
class JournalFile {
 public:
  // Returns false, and counts the failure in `control`, if the file cannot be made.
  bool Create(const char* folder, Control& control, int32_t rank, bool is_python);

  // The same for another process, which `subject` describes.
  bool CreateFor(const char* folder, Control& control, const FileHeader& subject);

  // The file needs no finishing. header() stays valid, and the next Create() fills it again.
  void Close();

  // Returns a zeroed, mapped chunk for the calling thread, or nullptr with the cause in the header.
  // `size_bytes` is a power of two, from one page to kMaxChunkBytes.
  ChunkHeader* NewChunk(size_t size_bytes);

  FileHeader& header() const { return *header_; }
  bool use_tsc() const { return use_tsc_; }

 private:
  void* MapUnusedRange(const RawFile& file, size_t size_bytes);

  FileHeader* header_ = nullptr;
  uint64_t size_bytes_ = 0;
  bool use_tsc_ = false;
  char path_[PATH_MAX] = {};
};

}  // namespace stepscope::journal

#pragma once

#include <cstdint>

#include "base/files.h"

namespace stepscope {

// What may become of the parts of journals that have been collected.
enum class Disposal : uint8_t {
  kLeave,  // They are another reader's to free.
  kFree,   // Another reader would not look for new records there.
  kReuse,
};

enum class Released : uint8_t { kForReuse, kForGood };

// Empties a finished chunk whose records have been saved. It is offered to the journal's writer if
// that wants spares, and otherwise its disk space is freed. Only the collector may call this.
Released ReleaseChunk(const Path& journal_path, uint64_t offset, uint64_t size, Disposal disposal);

}  // namespace stepscope

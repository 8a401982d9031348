#pragma once

#include <cstdint>

#include "base/files.h"

namespace stepscope {

enum class Released : uint8_t { kForReuse, kToDisk };

// Empties a finished chunk whose records have been saved. It is offered to the journal's writer if
// that wants spares, and otherwise its disk space is freed. Only the collector may call this.
Released ReleaseChunk(const Path& journal_path, uint64_t offset, uint64_t size);

}  // namespace stepscope

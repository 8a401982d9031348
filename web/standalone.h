#pragma once

#include "base/files.h"
#include "protos/view.pb.h"

namespace stepscope {

// Writes the page with `snapshot` in it, as one file that needs no server. It replaces an earlier
// such page, but no other file.
absl::Status WritePage(const view::Snapshot& snapshot, const Path& file);

}  // namespace stepscope

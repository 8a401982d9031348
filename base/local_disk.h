#pragma once

#include "base/files.h"

namespace stepscope {

// FUSE counts, as it mostly stands for a remote store.
bool IsOnNetwork(const Path& path);

// A new and private one, in the first of $TMPDIR, /tmp and /var/tmp that is local and takes it.
absl::StatusOr<Path> MakeLocalFolder(absl::string_view prefix);

}  // namespace stepscope

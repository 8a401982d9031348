// Zip files, and tar files that are plain or compressed. They are told by their content.
#pragma once

#include "absl/functional/function_ref.h"
#include "base/files.h"

namespace stepscope {

bool IsArchive(const Path& path);

// Writes the regular files that are `wanted`, going by their names and first bytes. Whatever its
// name, none lands outside `folder`.
absl::Status Unpack(const Path& path, const Path& folder,
                    absl::FunctionRef<bool(const Path&, absl::string_view)> wanted);

}  // namespace stepscope

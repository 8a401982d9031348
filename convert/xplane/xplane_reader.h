#pragma once

#include "base/files.h"
#include "base/input.h"
#include "convert/timeline/timeline.h"

namespace stepscope {

// Streams a file that WriteXPlane() wrote into a Timeline, one plane at a time.
absl::StatusOr<Timeline> ReadXPlane(const Path& path);
// The same for an input that is yet to be read. One that cannot be mapped is held in memory.
absl::StatusOr<Timeline> ReadXPlane(Input& input);

}  // namespace stepscope

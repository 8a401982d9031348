#pragma once

#include "base/files.h"
#include "convert/timeline/timeline.h"

namespace stepscope {

// Streams a file that WriteXPlane() wrote into a Timeline, one plane at a time.
absl::StatusOr<Timeline> ReadXPlane(const Path& path);

}  // namespace stepscope

// Single files of any supported kind, which is told by their content.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/files.h"
#include "convert/timeline/timeline.h"

namespace stepscope {

using TimelineReceiver = absl::FunctionRef<absl::Status(absl::StatusOr<Timeline>&&, const Path&)>;

absl::StatusOr<Timeline> ReadTrace(const Path& path);

// Reads the file `path`, or each trace in the folder `path` and those below it, one at a time.
// Other files there are passed over. An error that `receive` returns ends the reading.
absl::Status ReadTraces(const Path& path, TimelineReceiver receive);

}  // namespace stepscope

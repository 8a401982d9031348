// Reads the summaries that a recording keeps, compressed or not.
#pragma once

#include "absl/status/statusor.h"
#include "base/files.h"
#include "protos/summary.pb.h"

namespace stepscope {

absl::StatusOr<proto::Summary> ReadStoredSummary(const Path& path);
absl::StatusOr<proto::Digest> ReadStoredDigest(const Path& path);

proto::Digest::Outline OutlineOf(const proto::Summary& summary);

}  // namespace stepscope

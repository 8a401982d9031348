// Where things lie in a recording:
//
//   DIR/plugins/profile/<run>-<segment>/<host>_rank<N>.xplane.pb     for XProf and TensorBoard
//   DIR/stepscope/<run>/run.json
//   DIR/stepscope/<run>/summaries/<host>_rank<N>-<segment>.pb
//   DIR/stepscope/<run>/journals/                                    until they are collected
#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "protos/segment.pb.h"

namespace stepscope {

class RunFolder {
 public:
  // Adds a run to the recording `root`, under a name that no other has.
  static absl::StatusOr<RunFolder> Create(const Path& root, const proto::Manifest& manifest);
  // `folder` is DIR/stepscope/<run>.
  static absl::StatusOr<RunFolder> Open(const Path& folder);

  static bool IsRun(const Path& folder);
  // The folders of the runs in the recording `root`, the oldest first. A run's folder holds itself.
  static std::vector<Path> List(const Path& root);
  // Of those `runs`, the one called `name` or, with no name, the newest.
  static absl::StatusOr<Path> Choose(const Path& root, const std::vector<Path>& runs,
                                     const std::string& name);

  const proto::Manifest& manifest() const { return manifest_; }
  std::string name() const { return folder_.filename(); }
  const Path& folder() const { return folder_; }
  Path root() const { return folder_.parent_path().parent_path(); }
  Path journals() const { return folder_ / "journals"; }

  struct SegmentFiles {
    Path summary;
    Path xplane;
  };
  SegmentFiles FilesOf(const proto::Segment& segment) const;
  // The segments of which either file exists. Those of one rank are in order.
  std::vector<SegmentFiles> Segments() const;

  // For a run whose job is known only later.
  absl::Status SetCommand(const std::vector<std::string>& command);

  void RemoveJournals() const;
  // Takes back a run that never started.
  void Remove() const;

 private:
  RunFolder(Path folder, proto::Manifest manifest)
      : folder_(std::move(folder)), manifest_(std::move(manifest)) {}
  SegmentFiles FilesOf(const std::string& host_and_rank, int number) const;
  Path profiles() const { return root() / "plugins" / "profile"; }

  Path folder_;
  proto::Manifest manifest_;
};

// Where XProf looks for a segment in `root`, as the `number`th of its rank.
Path XPlanePath(const Path& root, const proto::Segment& segment, int number);

inline constexpr absl::string_view kXPlaneSuffix = ".xplane.pb";

}  // namespace stepscope

#include "convert/recording/export.h"

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "convert/recording/layout.h"
#include "convert/recording/load.h"
#include "convert/recording/trace_files.h"
#include "convert/report/render_csv.h"
#include "convert/xplane/xplane_writer.h"

namespace stepscope {
namespace {

// Under other names until all have been read, so that an output inside an input is not read too.
class Exporter {
 public:
  explicit Exporter(Path output) : output_(std::move(output)) {}
  ~Exporter() {
    std::error_code ignored;
    for (const Path& file : exported_.files) std::filesystem::remove(Draft(file), ignored);
  }

  absl::Status AddPath(const Path& path, const std::string& run_name) {
    const auto add = [&](const absl::StatusOr<Timeline>& timeline, const Path& /*source*/) {
      return timeline.ok() ? Add(*timeline) : timeline.status();
    };
    const std::vector<Path> runs = RunFolder::List(path);
    if (runs.empty()) return ReadTraces(path, add);
    ASSIGN_OR_RETURN(folder, RunFolder::Choose(path, runs, run_name));
    ASSIGN_OR_RETURN(run, RunFolder::Open(folder));
    const size_t before = exported_.files.size();
    for (const RunFolder::SegmentFiles& files : run.Segments()) {
      if (Exists(files.xplane)) {
        RETURN_IF_ERROR(ReadTraces(files.xplane, add));
      } else {
        exported_.warnings.push_back(absl::StrCat(files.xplane.string(), " is missing."));
      }
    }
    if (exported_.files.size() == before)
      return absl::InvalidArgumentError(absl::StrCat(folder.string(), " has no saved segment"));
    if (Exists(run.journals()))
      exported_.warnings.emplace_back(
          "The end of the run is still in its journals, and was left out.");
    return absl::OkStatus();
  }

  absl::StatusOr<Exported> Finish() {
    for (const Path& file : exported_.files) {
      if (rename(Draft(file).c_str(), file.c_str()) != 0) return FileError("write", file, errno);
    }
    return exported_;
  }

 private:
  static Path Draft(const Path& file) {
    return file.parent_path() / ("." + file.filename().string() + ".draft");
  }

  absl::Status Add(const Timeline& timeline) {
    const proto::Segment& segment = timeline.segment;
    const bool to_one_file = absl::EndsWith(output_.string(), kXPlaneSuffix);
    if (to_one_file && !exported_.files.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(output_.string(), " can hold one trace, and there are more; name a folder"));
    }
    const int number =
        segment.imported_from().empty() ? segment.number() : imported_[segment.rank()]++;
    const Path file = to_one_file ? output_ : XPlanePath(output_, segment, number);
    if (Exists(file) || std::ranges::count(exported_.files, file) > 0)
      return FileError("write", file, EEXIST);
    exported_.files.push_back(file);
    if (!segment.imported_from().empty()) {
      exported_.warnings.insert(exported_.warnings.end(), segment.warnings().begin(),
                                segment.warnings().end());
    }
    return WriteFileAtomically(Draft(file),
                               WriteXPlane(timeline, LabelsOf(FindSchedule(timeline))));
  }

  Path output_;
  std::map<int, int> imported_;  // How many traces each rank has had.
  Exported exported_;
};

}  // namespace

absl::StatusOr<Exported> ExportXPlanes(std::span<const Path> paths, const std::string& run,
                                       const Path& output) {
  std::error_code error;
  Exporter exporter(std::filesystem::absolute(output, error));
  for (const Path& path : paths) RETURN_IF_ERROR(exporter.AddPath(path, run));
  return exporter.Finish();
}

absl::StatusOr<Exported> ExportCsv(std::span<const Path> paths, const std::string& run,
                                   StepRange steps, const Path& output) {
  Exported exported{{output / "steps.csv", output / "files.csv", output / "kernels.csv"}};
  for (const Path& file : exported.files) {
    if (Exists(file)) return FileError("write", file, EEXIST);
  }
  ASSIGN_OR_RETURN(summary, Load(paths, run, steps));
  const std::shared_ptr<const IoAccounts> io = summary.io;
  const Report report = BuildReport(std::move(summary));
  RETURN_IF_ERROR(WriteFileAtomically(exported.files[0], RenderStepsCsv(report)));
  RETURN_IF_ERROR(WriteFileAtomically(exported.files[1], RenderFilesCsv(io->files)));
  RETURN_IF_ERROR(WriteFileAtomically(exported.files[2], RenderKernelsCsv(report)));
  exported.warnings.assign(report.warnings().begin(), report.warnings().end());
  if (!report.step_buckets().empty())
    exported.warnings.emplace_back("The oldest steps are kept only as sums, and have no rows.");
  return exported;
}

}  // namespace stepscope

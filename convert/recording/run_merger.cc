#include "convert/recording/run_merger.h"

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "convert/timeline/timeline.h"

namespace stepscope {

absl::Status RunMerger::Add(proto::Summary summary) {
  const int rank = summary.segment().rank();
  const int64_t number = summary.segment().number();
  const auto [entry, added] = ranks_.try_emplace(rank);
  const int64_t expected = added ? 0 : int64_t{entry->second.merged().segment().number()} + 1;
  if (!added && number < expected) {
    return absl::InvalidArgumentError(
        absl::StrCat("segment ", number, " of rank ", rank, " is given twice"));
  }
  const auto packed_io = std::exchange(*summary.mutable_segment()->mutable_io(), {});
  if (absl::Status status = entry->second.Add(std::move(summary)); !status.ok()) {
    if (added) ranks_.erase(entry);
    return status;
  }
  for (const std::string& packed : packed_io) {
    if (const absl::Status status = io_->AddPacked(packed, rank); !status.ok())
      Warn(absl::StrCat("Segment ", number, " of rank ", rank,
                        " counts too little: ", status.message(), "."));
  }
  if (number > expected) {
    Warn(absl::StrCat("Rank ", rank, " lacks ",
                      CountOf(static_cast<double>(number - expected), "segment"), " before number ",
                      number, ", whose steps are not counted."));
  }
  return absl::OkStatus();
}

std::vector<proto::Segment> RunMerger::LatestSegments() const {
  std::vector<proto::Segment> segments;
  segments.reserve(ranks_.size());
  for (const auto& [rank, merger] : ranks_) segments.push_back(merger.merged().segment());
  return segments;
}

RunSummary RunMerger::Finish(const proto::Manifest& manifest) && {
  RunSummary summary{.warnings = std::move(warnings_), .io = io_};
  for (auto& [rank, merger] : ranks_) {
    const proto::Segment& latest = summary.ranks.emplace_back(std::move(merger).Take()).segment();
    if (!latest.last()) {
      summary.warnings.push_back(absl::StrCat("Rank ", rank, " lacks the segments after number ",
                                              latest.number(), ", whose steps are not counted."));
    }
  }
  const proto::Segment& first = summary.ranks.front().segment();
  summary.run.set_name(first.run());
  if (NamesItsHost(first)) summary.run.set_host(first.host());
  summary.run.set_cores(first.cores());
  *summary.run.mutable_command() = manifest.command();
  return summary;
}

}  // namespace stepscope

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "convert/report/build_report.h"
#include "convert/summary/merger.h"

namespace stepscope {

// Merges the summaries of all ranks of one run. Those of each rank come in order.
class RunMerger {
 public:
  // Several may share `io`.
  explicit RunMerger(std::shared_ptr<IoAccounts> io = std::make_shared<IoAccounts>())
      : io_(std::move(io)) {}

  // Warns if segments before this one are missing.
  absl::Status Add(proto::Summary summary);
  void Warn(std::string warning) { warnings_.push_back(std::move(warning)); }

  bool empty() const { return ranks_.empty(); }
  // The latest of each rank.
  std::vector<proto::Segment> LatestSegments() const;

  RunSummary Finish(const proto::Manifest& manifest) &&;

 private:
  std::shared_ptr<IoAccounts> io_;
  std::map<int, SummaryMerger> ranks_;
  std::vector<std::string> warnings_;
};

}  // namespace stepscope

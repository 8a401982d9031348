#pragma once

#include <string>
#include <vector>

#include "protos/report.pb.h"
#include "protos/summary.pb.h"

namespace stepscope {

// All that is known of one run.
struct RunSummary {
  Report::Run run;
  std::vector<proto::Summary> ranks;  // Each merged; the lowest first. Not empty.
  std::vector<std::string> warnings;
};

Report BuildReport(RunSummary summary);

}  // namespace stepscope

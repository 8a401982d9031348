#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "convert/report/build_report.h"
#include "protos/diff.pb.h"

namespace stepscope {

// The mean step of a run's lowest rank, under names that mean the same in another run.
struct StepProfile {
  struct Part {
    double ms = 0;
    std::string category;  // The one that has most of it.
    std::optional<double> noise_ms;
  };
  using Parts = std::map<std::string, Part>;

  Diff::Side side;
  std::string steps_found_by;
  int cores = 0;
  std::optional<Report::Straggler> straggler;
  std::vector<std::string> warnings;
  Part step;
  Parts categories;
  Parts functions;
  Parts ops;
  Parts kernels;
};

StepProfile ProfileOf(RunSummary run);

}  // namespace stepscope

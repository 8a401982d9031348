#pragma once

#include <numeric>
#include <vector>

#include "convert/attribution/category.h"
#include "convert/ranks/meetings.h"
#include "protos/report.pb.h"

namespace stepscope {

// Of each rank. All zeros for one with no steps.
std::vector<ByCategory> MeanSteps(Ranks ranks);

inline double Total(const ByCategory& ns) { return std::reduce(ns.begin(), ns.end()); }

// Puts together the ranks whose mean steps divide up alike. The largest group comes first.
std::vector<Report::RankGroup> GroupRanks(Ranks ranks);

}  // namespace stepscope

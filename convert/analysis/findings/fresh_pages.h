// On a CPU, glibc gives a large freed tensor back to the system, and the next one starts with a
// page fault for each page.
#pragma once

#include <vector>

#include "convert/analysis/findings/steady_state.h"
#include "convert/analysis/io/survey.h"

namespace stepscope {

struct Finding;

struct FreshPages {
  double faults = 0;  // In a mean step.
};

void FindFreshPages(const SteadyState& steady, const IoSurvey& io, std::vector<Finding>& found);

}  // namespace stepscope

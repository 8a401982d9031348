#pragma once

#include "protos/report.pb.h"

namespace stepscope {

// Sets the overview's verdict from its categories and the report's findings.
void GiveVerdict(Report& report);

}  // namespace stepscope

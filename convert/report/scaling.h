// Why the devices of one process do not do as much as they would each alone.
#pragma once

#include "convert/report/page.h"
#include "protos/report.pb.h"

namespace stepscope {

// Needs the overview and the devices.
void AddScaling(Report& report);
void WriteScaling(const Report& report, Page& page);

}  // namespace stepscope

// The stages of tf.data, as a tree.
#pragma once

#include "convert/findings/steady_state.h"
#include "convert/report/page.h"
#include "protos/report.pb.h"

namespace stepscope {

void AddPipeline(const SteadyState& steady, Report& report);
void WritePipeline(const Report& report, Page& page);

}  // namespace stepscope

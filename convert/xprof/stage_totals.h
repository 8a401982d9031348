#pragma once

#include "convert/timeline/stages.h"
#include "convert/xprof/pipelines.h"

namespace stepscope::xprof {

// What each stage of the user's pipelines did.
Stages TotalStages(const HostEvents& events, const Pipelines& pipelines, const Legend& legend,
                   const Symbols& symbols);

}  // namespace stepscope::xprof

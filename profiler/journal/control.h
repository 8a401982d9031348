// The control page, through which the launcher, the collector and the job's processes agree.
#pragma once

#include "profiler/journal/format.h"

namespace stepscope::journal {

// Both return nullptr and set errno on failure. The page stays mapped for the life of the process.
Control* CreateControl(const char* folder);
// It takes the place of `closed`, if there is one.
Control* OpenControl(const char* folder, Control* closed = nullptr);

// It reads as zeros from then on.
void CloseControl(Control& control);

}  // namespace stepscope::journal

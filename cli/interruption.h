#pragma once

namespace stepscope {

// From now on Ctrl-C or SIGTERM only sets a flag, and a second one ends the process.
void CatchInterruptions();
bool Interrupted();

}  // namespace stepscope

// One process's use of CUPTI: subscribing, switching windows, and emptying buffers.
//
// It never calls cuptiFinalize. That would end the cost of an idle CUPTI, but has killed jobs that
// use CUDA graphs.
#pragma once

namespace stepscope::cupti::session {

// Returns null, or why CUPTI cannot be used. A window that is wanted already opens at once.
const char* Start(bool window_wanted);

// The rest is for one thread at a time.

// Call every few milliseconds.
void Update(bool window_wanted);
// Closes any window, takes what CUPTI has, and leaves it to other profilers.
void Stop();

// From any thread.
bool InWindow();

}  // namespace stepscope::cupti::session

// Sends a rank's standard output and error to its log. The descriptors become the files themselves:
// no pipe can fill, and nothing is left to flush however the job ends.
#pragma once

#include <cstdint>

#include "profiler/journal/rank.h"

namespace stepscope::tracer {

enum class Occasion : uint8_t {
  kProgramStart,  // It may be a rank's child, whose streams its parent wants to read.
  kGroupJoined,
};

// Returns false and sets errno if a log cannot be opened. The stream then stays as it was.
bool SendToRankLog(const char* journals, const journal::Control& control,
                   const journal::Placement& placement, Occasion occasion);

}  // namespace stepscope::tracer

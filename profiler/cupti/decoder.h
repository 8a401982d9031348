#pragma once

#include <span>

#include "profiler/cupti/abi.h"
#include "profiler/cupti/calls.h"
#include "profiler/journal/thread_log.h"

namespace stepscope::cupti {

// Writes the records of one of CUPTI's buffers to the journal. Returns how many had no valid time.
size_t DecodeBuffer(const Functions& cupti, const Calls& calls, std::span<uint8_t> buffer,
                    journal::ThreadLog& log);

}  // namespace stepscope::cupti

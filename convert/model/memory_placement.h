// Works out what each block of memory is for, and in which part of a step it was allocated.
#pragma once

#include <span>

#include "convert/model/timeline.h"

namespace stepscope {

// The allocator that stands for libraries' own calls of mmap.
inline constexpr char kMappingsAllocator[] = "mmap";

// A native thread's blocks have the stack that started the thread, and then a frame with this file.
inline constexpr char kNativeThreadFile[] = "<native>";

inline bool HoldsTensors(const Allocator& allocator) {
  return allocator.name != kHeapAllocator && allocator.name != kMappingsAllocator;
}

// Completes the sites of the allocators' events, from their stacks, the spans of their process and
// the time at which each block is freed. A site with no stack gets its thread's op, and its traced
// stack. A kind that is already set stays. A reader calls this once, after Timeline::Sort().
void PlaceAllocations(const Timeline& timeline, std::span<Allocator> allocators);

}  // namespace stepscope

#include "profiler/cupti/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>

namespace stepscope::cupti {

bool BufferPool::Create() {
  if (memory_ != nullptr) return true;
  void* memory = mmap(nullptr, kBuffers * kBufferBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return false;
  memory_ = static_cast<uint8_t*>(memory);
  return true;
}

uint8_t* BufferPool::Lend(int64_t now_ns) {
  for (size_t index = 0; index < kBuffers; ++index) {
    if (int64_t free = 0; lent_at_ns_[index].compare_exchange_strong(free, now_ns))
      return memory_ + index * kBufferBytes;
  }
  return nullptr;
}

void BufferPool::TakeBack(const uint8_t* buffer) {
  if (IndexOf(buffer) < kBuffers) lent_at_ns_[IndexOf(buffer)] = 0;
}

int64_t BufferPool::LentAt(const uint8_t* buffer) const {
  return IndexOf(buffer) < kBuffers ? lent_at_ns_[IndexOf(buffer)].load() : 0;
}

int64_t BufferPool::EarliestLent() const {
  int64_t earliest = INT64_MAX;
  for (const std::atomic<int64_t>& lent_at : lent_at_ns_) {
    if (const int64_t time = lent_at) earliest = std::min(earliest, time);
  }
  return earliest;
}

size_t BufferPool::IndexOf(const uint8_t* buffer) const {
  return (reinterpret_cast<uintptr_t>(buffer) - reinterpret_cast<uintptr_t>(memory_)) /
         kBufferBytes;
}

}  // namespace stepscope::cupti

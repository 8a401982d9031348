#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace stepscope::cupti {

// The buffers that CUPTI fills. Lock-free, since it asks for them from inside the job's launches.
class BufferPool {
 public:
  // Small, because a flush passes over any buffer that holds an unfinished kernel.
  static constexpr size_t kBufferBytes = 256 << 10;
  static constexpr size_t kBuffers = 256;

  // Reserves the addresses. A buffer takes memory only once it has been used.
  bool Create();

  // Null if all are out.
  uint8_t* Lend(int64_t now_ns);
  void TakeBack(const uint8_t* buffer);
  // Zero for a buffer that is not ours.
  int64_t LentAt(const uint8_t* buffer) const;
  // Of the buffers that are out. INT64_MAX if none is.
  int64_t EarliestLent() const;

 private:
  size_t IndexOf(const uint8_t* buffer) const;

  uint8_t* memory_ = nullptr;
  std::atomic<int64_t> lent_at_ns_[kBuffers] = {};  // Zero while a buffer is free.
};

}  // namespace stepscope::cupti

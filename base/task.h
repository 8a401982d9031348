// Lets long work say how far it has come, to whoever cares to show that.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

namespace stepscope {

// It is under way for as long as it exists. Any thread may advance it.
class Task {
 public:
  Task(std::string name, uint64_t size);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  void Advance(uint64_t amount = 1) { done_ += amount; }

  struct State {
    std::string name;
    double share_done;
  };
  // Of the oldest that is unfinished and has more than one part, as the others are parts of it.
  static std::optional<State> Foremost();

 private:
  const std::string name_;
  const uint64_t size_;
  std::atomic<uint64_t> done_ = 0;
};

}  // namespace stepscope

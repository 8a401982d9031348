#include "base/task.h"

#include <mutex>
#include <vector>

namespace stepscope {
namespace {

constinit std::mutex tasks_mutex;
constinit std::vector<const Task*> tasks;

}  // namespace

Task::Task(std::string name, uint64_t size) : name_(std::move(name)), size_(size) {
  const std::scoped_lock lock(tasks_mutex);
  tasks.push_back(this);
}

Task::~Task() {
  const std::scoped_lock lock(tasks_mutex);
  std::erase(tasks, this);
}

std::optional<Task::State> Task::Foremost() {
  const std::scoped_lock lock(tasks_mutex);
  for (const Task* task : tasks) {
    const uint64_t done = task->done_;
    if (task->size_ > 1 && done < task->size_)
      return State{task->name_, static_cast<double>(done) / static_cast<double>(task->size_)};
  }
  return std::nullopt;
}

}  // namespace stepscope

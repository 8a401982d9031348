#include "cli/interruption.h"

#include <atomic>
#include <csignal>

namespace stepscope {
namespace {

std::atomic<bool> interrupted = false;

}  // namespace

void CatchInterruptions() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool Interrupted() { return interrupted; }

}  // namespace stepscope

#include "convert/attribution/threads.h"

namespace stepscope {
namespace {

constexpr Nanos kLongestPollingGap = 500 * kMicrosecond;

}  // namespace

ThreadView& Threads::view(ThreadIndex thread) {
  std::unique_ptr<Known>& known = views_[thread];
  if (known != nullptr) return known->view;
  known = std::make_unique<Known>(timeline_, timeline_.threads[thread]);

  const std::vector<Stretch>& stretches = known->view.stretches();
  known->wakers.resize(stretches.size());
  std::optional<ThreadIndex> next_waker;
  Nanos worked_since = 0;
  for (size_t i = stretches.size(); i-- > 0;) {
    const Stretch& stretch = stretches[i];
    if (stretch.activity == Activity::kLockWait) {
      const std::optional<ThreadIndex> waker = links_.Waker({thread, stretch.span});
      if (waker || worked_since > kLongestPollingGap) next_waker = waker;
      known->wakers[i] = next_waker;
      worked_since = 0;
    } else if (stretch.activity != Activity::kGilWait) {
      worked_since += stretch.interval.length();
    }
  }
  return known->view;
}

}  // namespace stepscope

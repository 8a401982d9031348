#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "convert/model/timeline.h"

namespace stepscope {

// Resolves the attributes by which a span points at another span or thread, in any process.
class Links {
 public:
  explicit Links(const Timeline& timeline);

  // Returns all spans that produce the id that `consumer` consumes, ordered by their begins.
  std::span<const SpanRef> AllProducers(SpanRef consumer) const;
  // Returns the span that made what `consumer` took. Ids may be used again, so the latest counts.
  // If the workers were only sampled, it is the fetch that was last seen running during the wait.
  std::optional<SpanRef> Producer(SpanRef consumer) const;
  bool any_linked_fetch() const { return any_linked_fetch_ || !guessed_.empty(); }
  // The fetches of workers that were only sampled, ordered by their ends.
  const std::vector<SpanRef>& guessed_fetches() const { return guessed_; }

  // Whether a request for a batch is the first after its loader's iter().
  bool StartsEpoch(SpanRef request) const {
    return epoch_starts_.contains({request.thread, request.span});
  }

  // Returns the thread that ended a wait. Ids can repeat, so the waiter's own process comes first.
  std::optional<ThreadIndex> Waker(SpanRef wait) const;

 private:
  void AddSpansOf(ThreadIndex thread);
  std::optional<SpanRef> GuessedProducer(SpanRef request) const;

  const Timeline& timeline_;
  absl::flat_hash_map<uint64_t, std::vector<SpanRef>> producers_;
  bool any_linked_fetch_ = false;
  std::vector<SpanRef> guessed_;
  absl::flat_hash_set<std::pair<ThreadIndex, SpanIndex>> epoch_starts_;
  absl::flat_hash_map<int64_t, std::vector<ThreadIndex>> threads_;  // By thread id.
};

}  // namespace stepscope

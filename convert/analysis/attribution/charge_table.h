#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "convert/analysis/attribution/categorizer.h"
#include "convert/analysis/attribution/deduplicate.h"
#include "convert/analysis/attribution/piece.h"
#include "convert/analysis/threads/threads.h"

namespace stepscope {

// Stands for one way of charging time: a mixture of categories and call paths.
using ChargeId = uint32_t;
using TimeByCharge = absl::btree_map<ChargeId, double>;  // In nanoseconds.

// Gives each distinct cause a ChargeId. A cause is interpreted once, however many steps it occurs
// in, and time is summed by id until it is needed as categories or as proto::Charge.
class ChargeTable {
 public:
  // Estimates the categories of a cause that may have been in an op. See Estimator::Subdivide().
  using Subdivider =
      std::function<void(const Cause&, const StackFacts*, ThreadState, CategoryFractions&)>;

  // Charges refer to the frames and producers of `summary`, and this adds them there.
  ChargeTable(Threads& threads, proto::Summary& summary, Subdivider subdivide)
      : stacks_(threads.stacks()),
        symbols_(*threads.timeline().symbols),
        summary_(summary),
        subdivide_(std::move(subdivide)) {}

  ChargeId IdOf(const Cause& cause);
  // For device work that was launched from `stack`.
  ChargeId IdOfDeviceWork(Category category, StackId stack, TextId subject);
  // For time in which no thread works for a request.
  ChargeId IdOfWait(Category category, StackId stack, std::string_view subject) {
    return IdOfDeviceWork(category, stack, symbols_.Intern(subject));
  }
  // For device time that is only estimated.
  ChargeId IdOfExtrapolated(Category category);
  // Returns a new id, for time that is assumed to be like some that was seen.
  ChargeId AddEstimate(proto::Charge charge, bool awaited);

  bool IsAwaited(ChargeId id) const { return meanings_[id].awaited; }
  bool IsEstimated(ChargeId id) const { return meanings_[id].estimated; }
  double ShareOf(Category category, ChargeId id) const;
  ByCategory Categories(const TimeByCharge& time) const;
  std::vector<proto::Charge> Charges(const TimeByCharge& time) const;
  const std::vector<proto::Charge>& UnitCharges(ChargeId id) const { return meanings_[id].charges; }
  // Returns a charge with no time.
  proto::Charge ChargeAt(Category category, StackId stack, const std::string& subject);
  // Sets the step's estimated and awaited times.
  void SetSubtotals(const TimeByCharge& time, proto::Step& step) const;

  uint32_t IndexOf(const proto::Frame& frame) {
    return InternMessage(frame, frames_, *summary_.mutable_frames());
  }
  uint32_t IndexOf(const proto::Producer& producer) {
    return InternMessage(producer, producers_, *summary_.mutable_producers());
  }
  const proto::Frame& frame(uint32_t i) const { return summary_.frames(static_cast<int>(i)); }
  const proto::Producer& producer(uint32_t i) const {
    return summary_.producers(static_cast<int>(i));
  }

 private:
  struct Meaning {
    std::vector<proto::Charge> charges;  // For one nanosecond.
    std::vector<std::pair<Category, double>> categories;
    bool estimated = false;
    bool awaited = false;
  };

  CategoryFractions FractionsOf(const Cause& cause, const StackFacts* stack,
                                ThreadState state) const;
  Meaning Interpret(const Cause& cause);
  std::string SubjectOf(const Cause& cause) const;
  uint32_t IndexOf(Frame frame) { return IndexOf(symbols_.Stored(frame)); }

  StackReader& stacks_;
  Symbols& symbols_;
  proto::Summary& summary_;
  const Subdivider subdivide_;
  MessageIndex frames_;
  MessageIndex producers_;
  std::vector<Meaning> meanings_;
  absl::flat_hash_map<Cause, ChargeId> ids_;
  // The latest cause of each activity. Ops and their gaps alternate, and a Cause is slow to hash.
  std::array<std::optional<std::pair<Cause, ChargeId>>, 8> recent_;
  absl::flat_hash_map<std::tuple<Category, StackId, TextId>, ChargeId> device_ids_;
  std::map<Category, ChargeId> extrapolated_ids_;
};

}  // namespace stepscope

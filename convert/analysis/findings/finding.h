// A finding is something to fix in one rank's steps, with the evidence for it and its price.
//
// To add a kind of finding:
//   1. Write a file like slow_kernels.h, with a struct for the evidence and a function to find it.
//   2. Add the struct to `FindingEvidence`, and call the function in findings.cc.
//   3. Write its WordsFor() in convert/present/words. The build fails until that exists.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "convert/analysis/findings/anomaly_mode.h"
#include "convert/analysis/findings/bad_sharing.h"
#include "convert/analysis/findings/debug_switches.h"
#include "convert/analysis/findings/dense_table.h"
#include "convert/analysis/findings/fresh_pages.h"
#include "convert/analysis/findings/growing_steps.h"
#include "convert/analysis/findings/largest_cost.h"
#include "convert/analysis/findings/largest_kernel.h"
#include "convert/analysis/findings/late_ranks.h"
#include "convert/analysis/findings/misaligned_sizes.h"
#include "convert/analysis/findings/queueing.h"
#include "convert/analysis/findings/recomputation.h"
#include "convert/analysis/findings/repeated_set_up.h"
#include "convert/analysis/findings/replay.h"
#include "convert/analysis/findings/slices_in_loop.h"
#include "convert/analysis/findings/slow_code.h"
#include "convert/analysis/findings/slow_dtype.h"
#include "convert/analysis/findings/slow_kernels.h"
#include "convert/analysis/findings/slow_layout.h"
#include "convert/analysis/findings/small_products.h"
#include "convert/analysis/findings/uncached_decoding.h"
#include "convert/analysis/findings/unfused_ops.h"
#include "convert/analysis/findings/unfused_optimizer.h"

namespace stepscope {

using FindingEvidence =
    std::variant<SlowCode, Fp32Products, UnfusedOptimizer, UnfusedAttention, Throttling, LargestOp,
                 DuplicatedReading, UnevenReading, ExtraTime, LargestKernel, RepeatedSetUp,
                 Queueing, AnomalyMode, DebugSwitch, DenseTable, SlicesInLoop, Recomputation,
                 UncachedDecoding, GrowingSteps, FreshPages, SlowDtype, MisalignedSizes, FusableOps,
                 AttentionScores, SmallProducts, SlowLayout, LargestCost>;

// Tells apart the findings of one kind. It is equal on all ranks that have the same thing to fix.
struct FindingIdentity {
  int number = 0;
  std::vector<std::string> names;  // Of functions, files, ops or folders.

  auto operator<=>(const FindingIdentity&) const = default;
};

// All times are of the rank's mean step. A finding refers to its rank's summary, which must outlive
// it.
struct Finding {
  // Takes the time in each category from `held_ns`, but never more than the step has there.
  Finding(const SteadyState& steady, FindingEvidence evidence, Category category,
          const ByCategory& held_ns);

  // Sets the gain by replaying the steps with `what_if`.
  void SetFix(const SteadyState& steady, WhatIf what_if, double limit_ns);

  double HeldNs() const { return Total(category_ns); }
  double ShareOfStep() const;

  FindingEvidence evidence;
  FindingIdentity identity;
  Category category;         // It is reported under this one,
  ByCategory category_ns{};  // but its time may lie in several.
  int32_t rank;              // As the job numbers it.
  double step_ns;

  WhatIf fix;
  double gain_ns = 0;
  double gain_limit_ns = 0;  // It gains no more, whatever else is fixed. Zero if it has no `fix`.
  bool gain_is_lower_bound = false;
  bool gain_is_assumed = false;  // The gain rests on a speed-up that could not be replayed.

  // These are set once all ranks have been compared.
  double predicted_step_ns = 0;
  std::optional<LateRanks> makes_late;
  int other_ranks = 0;  // How many others it holds up for at least half as long.
};

// Whether the job could do without the work. Recomputation saves memory, and the findings about
// kernels make the same work faster.
bool IsNeedlessWork(const Finding& finding);

// Divides `ns` of a step among the categories that `counts` accepts, in proportion to their time.
// The parts add up to less than `ns` if the categories do.
ByCategory SpreadOver(const SteadyState& steady, double ns,
                      absl::FunctionRef<bool(int category)> counts);

}  // namespace stepscope

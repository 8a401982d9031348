// Puts findings into words. Each kind of evidence has one WordsFor().
#pragma once

#include <string>
#include <vector>

#include "convert/analysis/findings/finding.h"
#include "protos/report.pb.h"

namespace stepscope {

// `steady` is of the finding's rank, here and below.
Report::Finding DescribeFinding(const SteadyState& steady, const Finding& finding);

struct FindingWords {
  std::string culprit;
  // The links from the symptom to the cause. If it is left empty, the culprit is the only link.
  std::vector<std::string> chain;
  std::string advice;
  const proto::Frame* line = nullptr;  // The line of source to show, if there is one.
};

// In code_words.cc.
FindingWords WordsFor(const SlowCode& code, const Finding&, const SteadyState& steady);
// In kernel_words.cc.
FindingWords WordsFor(const Fp32Products& products, const Finding&, const SteadyState& steady);
FindingWords WordsFor(const UnfusedAttention&, const Finding&, const SteadyState&);
FindingWords WordsFor(const Throttling& throttling, const Finding&, const SteadyState& steady);
FindingWords WordsFor(const LargestOp& op, const Finding&, const SteadyState& steady);
// In roofline_words.cc.
FindingWords WordsFor(const SlowDtype& slow, const Finding&, const SteadyState& steady);
FindingWords WordsFor(const MisalignedSizes& sizes, const Finding&, const SteadyState& steady);
FindingWords WordsFor(const FusableOps& fusable, const Finding&, const SteadyState& steady);
FindingWords WordsFor(const AttentionScores& scores, const Finding&, const SteadyState&);
FindingWords WordsFor(const SmallProducts& small, const Finding&, const SteadyState& steady);
FindingWords WordsFor(const SlowLayout& layout, const Finding&, const SteadyState& steady);
// In largest_kernel_words.cc.
FindingWords WordsFor(const LargestKernel& kernel, const Finding&, const SteadyState& steady);
FindingWords WordsFor(const LargestCost& cost, const Finding&, const SteadyState& steady);
// In set_up_words.cc.
FindingWords WordsFor(const RepeatedSetUp& set_up, const Finding& finding,
                      const SteadyState& steady);
// In needless_words.cc.
FindingWords WordsFor(const AnomalyMode&, const Finding&, const SteadyState&);
FindingWords WordsFor(const DebugSwitch& debug, const Finding&, const SteadyState&);
FindingWords WordsFor(const DenseTable& dense, const Finding&, const SteadyState&);
FindingWords WordsFor(const SlicesInLoop& loop, const Finding&, const SteadyState&);
FindingWords WordsFor(const FreshPages& pages, const Finding&, const SteadyState&);
FindingWords WordsFor(const UnfusedOptimizer& optimizer, const Finding&, const SteadyState&);
FindingWords WordsFor(const Recomputation& again, const Finding&, const SteadyState&);
FindingWords WordsFor(const UncachedDecoding& decoding, const Finding&, const SteadyState& steady);
FindingWords WordsFor(const GrowingSteps& growing, const Finding&, const SteadyState& steady);
std::string DescribeGrowth(const StepGrowth& growth);
// In io_words.cc.
FindingWords WordsFor(const DuplicatedReading& reading, const Finding&, const SteadyState&);
FindingWords WordsFor(const UnevenReading& reading, const Finding&, const SteadyState&);
// In request_words.cc.
FindingWords WordsFor(const Queueing& queueing, const Finding& finding, const SteadyState&);
// In rank_words.cc.
FindingWords WordsFor(const ExtraTime& extra, const Finding& finding, const SteadyState& steady);

}  // namespace stepscope

#include "convert/import/xprof/call_counts.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace stepscope::xprof {
namespace {

constexpr double kLeastShareOfCalls = 0.99;

// A program's name has its function's, with underscores in place of other signs.
std::string LettersOf(std::string_view name) {
  std::string letters(name);
  std::erase_if(letters, [](char letter) { return !absl::ascii_isalnum(letter); });
  return letters;
}

// The trace's edges cut some runs short.
double FlopsOfWholeRun(const std::map<uint32_t, double>& runs) {
  std::vector<double> flops;
  for (const auto& [run, sum] : runs) flops.push_back(sum);
  std::ranges::sort(flops);
  return flops[flops.size() / 2];
}

}  // namespace

CallCounts::CallCounts(const HostEvents& events, XlaCounts& counts,
                       std::span<const std::string_view> calls) {
  std::map<uint64_t, std::map<uint32_t, double>> programs;
  for (const EventIndex index : events.lists().xla_ops) {
    const HostEvent& op = events[index];
    if (op.run == 0) continue;
    if (const XlaCount* count = counts.Of(op.program(), op.name()))
      programs[op.program()][op.run] += count->flops;
  }
  if (programs.empty()) return;
  std::set<std::string> called;
  for (const std::string_view function : calls) called.insert(LettersOf(function));

  // A function has one program for each shape of its arguments.
  struct Sum {
    double flops = 0;
    double runs = 0;
  };
  std::map<std::string, Sum> functions;
  double all_flops = 0;
  double called_flops = 0;
  for (const auto& [program, runs] : programs) {
    const std::string function = LettersOf(absl::StripPrefix(counts.NameOf(program), "jit"));
    const double flops = FlopsOfWholeRun(runs) * static_cast<double>(runs.size());
    functions[function].flops += flops;
    functions[function].runs += static_cast<double>(runs.size());
    all_flops += flops;
    if (called.contains(function)) called_flops += flops;
  }
  if (called_flops < kLeastShareOfCalls * all_flops) return;
  for (const auto& [function, sum] : functions)
    by_function_[function] = SignatureOf({.flops = sum.flops / sum.runs});
}

const Signature* CallCounts::Of(std::string_view function) const {
  if (by_function_.empty()) return nullptr;
  const auto found = by_function_.find(LettersOf(function));
  return found != by_function_.end() ? &found->second : nullptr;
}

}  // namespace stepscope::xprof

#include "convert/import/xprof/legend.h"

#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace stepscope::xprof {
namespace {

using TwoTexts = std::pair<std::string_view, std::string_view>;

// Parses "<function>\n<file>\n<line>".
Frame ReadFrame(std::string_view text, Symbols& symbols) {
  const auto [function, place] = TwoTexts(absl::StrSplit(text, absl::MaxSplits('\n', 1)));
  const size_t last_break = place.rfind('\n');
  uint32_t line = 0;
  if (!absl::SimpleAtoi(place.substr(last_break + 1), &line)) line = 0;
  return {symbols.Intern(function), symbols.Intern(place.substr(0, last_break)), line};
}

}  // namespace

Legend::Legend(const HostEvents& events, Symbols& symbols) : events_(events), symbols_(symbols) {
  for (const EventIndex index : events.lists().ours) {
    const HostEvent& event = events[index];
    is_of_window_ |= EdgeNumber(event).has_value();
    std::string_view text = event.name();
    if (absl::ConsumePrefix(&text, "stepscope:stage ")) {
      const auto [label, frame] = TwoTexts(absl::StrSplit(text, absl::MaxSplits('\n', 1)));
      stages_[label] = ReadFrame(frame, symbols);
    } else if (absl::ConsumePrefix(&text, "stepscope:function ")) {
      ops_[event.parent] = ReadFrame(text, symbols);
    }
  }
}

// Stages that TensorFlow has joined are labelled "fused(a,b)", and their ops cannot be told apart.
std::optional<Frame> Legend::FunctionOfStage(EventIndex stage) const {
  std::optional<Frame> joined;
  if (stages_.empty()) return joined;
  for (const std::string_view label :
       absl::StrSplit(events_[stage].details->label, absl::ByAnyChar("(,)"))) {
    const auto found = stages_.find(label);
    if (found == stages_.end()) continue;
    if (!joined) {
      joined = found->second;
      continue;
    }
    joined->function = symbols_.Intern(absl::StrCat(symbols_.text(joined->function), " and ",
                                                    symbols_.text(found->second.function)));
  }
  return joined;
}

std::optional<Frame> Legend::FunctionOfOp(EventIndex op) const {
  const auto found = ops_.find(op);
  return found != ops_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<uint64_t> EdgeNumber(const HostEvent& event) {
  std::string_view text = event.name();
  uint64_t number = 0;
  const bool is_edge = event.is_ours && absl::ConsumePrefix(&text, "stepscope:edge ") &&
                       absl::SimpleAtoi(text, &number);
  return is_edge ? std::optional(number) : std::nullopt;
}

}  // namespace stepscope::xprof

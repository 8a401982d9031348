#include "convert/present/words/part_names.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "convert/model/code_map.h"
#include "convert/present/words/code_names.h"

namespace stepscope {
namespace {

std::string_view ShortFunctionName(const StepPart& part) {
  constexpr std::string_view kVagueNames[] = {"apply", "call", "get", "iterator",
                                              "other", "run",  "step"};
  std::string_view name = part.name;
  if (name == "<module>") return ShortPath(part.file);
  if (part.file.empty()) return name;
  if (absl::ConsumeSuffix(&name, ".forward")) return name;  // A module is known by its class.
  const std::string_view bare = name.substr(name.rfind('.') + 1);
  const bool is_vague = absl::EndsWith(bare, "__") || StandardPartNamed(bare) ||
                        std::ranges::count(kVagueNames, bare) > 0;
  return is_vague ? name : bare;
}

// Each level of detail tells more functions apart than the one before.
std::string PartNameAt(int detail, const StepPart& part) {
  if (IsStandard(part.kind) || part.kind == PartKind::kOther) return std::string(NameOf(part.kind));
  if (part.kind == PartKind::kLine) {
    return absl::StrCat(Shorten(detail == 0 ? ShortPath(part.file) : part.file, kMaxNameBytes), ":",
                        part.line);
  }
  std::string name = Shorten(detail == 0 ? ShortFunctionName(part) : part.name, kMaxNameBytes);
  if (detail == 2)
    absl::StrAppend(&name, " (", part.file.empty() ? NameOf(part.kind) : part.file, ")");
  return part.kind == PartKind::kOwnCode ? absl::StrCat("lines of ", name) : name;
}

}  // namespace

std::string PartName(const StepPart& part, const StepParts& siblings) {
  for (const int detail : {0, 1}) {
    std::string name = PartNameAt(detail, part);
    const auto is_namesake = [&](const StepPart& other) {
      return PartNameAt(detail, other) == name;
    };
    if (std::ranges::count_if(siblings, is_namesake) <= 1) return name;
  }
  return PartNameAt(2, part);
}

}  // namespace stepscope

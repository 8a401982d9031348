#include "convert/import/xprof/stage_names.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace stepscope::xprof {
namespace {

std::string NameOfPart(std::string_view parent, std::string_view part) {
  std::string_view name = part.substr(0, part.find('['));
  if (name.size() > 2 && name[name.size() - 2] == 'V' && absl::ascii_isdigit(name.back()))
    name.remove_suffix(2);
  if (name == "Root" || name == "Model" || name == "MaxIntraOpParallelism" ||
      name == "PrivateThreadPool") {
    return "";
  }
  // Other indices count epochs or files.
  const bool is_branch =
      absl::StartsWith(parent, "Zip[") || absl::StartsWith(parent, "Concatenate[");
  return is_branch ? absl::StrCat(parent, "::", name) : std::string(name);
}

}  // namespace

// The user's own generators lie inside a FlatMap.
bool IsFeed(const HostEvent& event) {
  return IsStage(event) && absl::EndsWith(event.name(), "::Generator") &&
         !absl::StrContains(event.name(), "::FlatMap");
}

bool IsProduce(const HostEvent& event) {
  return event.details->element && absl::EndsWith(event.name(), "Produce");
}

bool IsConsume(const HostEvent& event) {
  return event.details->element && absl::EndsWith(event.name(), "Consume");
}

std::vector<std::string> StagePath(std::string_view event_name) {
  const std::vector<std::string_view> parts = absl::StrSplit(event_name, "::");
  std::vector<std::string> path;
  for (size_t i = 1; i < parts.size(); ++i) {
    std::string name = NameOfPart(parts[i - 1], parts[i]);
    if (!name.empty()) path.push_back(std::move(name));
  }
  return path;
}

std::string StageName(std::string_view event_name) {
  const auto take_last = [&] {
    const size_t colons = event_name.rfind("::");
    if (colons == std::string_view::npos) return std::exchange(event_name, {});
    return std::exchange(event_name, event_name.substr(0, colons)).substr(colons + 2);
  };
  const std::string_view part = take_last();
  return NameOfPart(take_last(), part);
}

}  // namespace stepscope::xprof

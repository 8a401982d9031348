#include "convert/present/text/part_text.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "convert/model/parts.h"
#include "convert/present/text/text_parts.h"

namespace stepscope {
namespace {

constexpr size_t kMaxPartsShown = 6;
constexpr double kSmallestPartShown = 0.01;
constexpr double kSmallestInnerPart = 0.05;

std::string PartWithShare(const Report::StepPart& part) {
  return absl::StrCat(Shorten(part.name(), 50), " ", FormatShare(part.share_of_step()));
}

// The modules inside a forward pass have a line of their own.
std::string InnerParts(const Report::StepPart& part) {
  std::vector<std::string> items;
  for (const Report::StepPart& inner : part.parts()) {
    const bool tells = part.kind() == NameOf(PartKind::kForward)
                           ? inner.kind() == NameOf(PartKind::kLine)
                           : inner.kind() != NameOf(PartKind::kOwnCode);
    if (tells && inner.share_of_step() >= kSmallestInnerPart && std::ssize(items) < kMaxListed) {
      items.push_back(PartWithShare(inner));
    }
  }
  return items.empty() ? "" : absl::StrCat(" (", absl::StrJoin(items, ", "), ")");
}

}  // namespace

void WriteStepParts(const Report& report, TextLayout& layout) {
  std::vector<std::string> items;
  bool names_any = false;
  for (const Report::StepPart& part : report.step_parts()) {
    if (part.share_of_step() < kSmallestPartShown || items.size() == kMaxPartsShown) break;
    items.push_back(PartWithShare(part) + InnerParts(part));
    names_any |= part.kind() != NameOf(PartKind::kOther);
  }
  if (!names_any) return;
  layout.Gap();
  layout.List(Label("Parts"), Introduced("Share of step time:", items), ",", Ink::kPlain);
}

}  // namespace stepscope

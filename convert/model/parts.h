// The parts of a step say what the program was doing, while its categories say what held it up.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace stepscope {

enum class PartKind : uint8_t {
  // A framework's spans or frames show these.
  kForward,
  kBackward,
  kRecompute,  // A forward pass that the backward pass runs again.
  kOptimizer,
  kData,
  kPrefill,
  kDecode,

  kSpan,      // One of the user's spans or annotations.
  kFunction,  // A function with all that it calls.
  kOwnCode,   // The lines of the function whose callees are the other parts.
  kOther,     // Parts that are too small to list, and time with no stack.
  kLine,      // The share of a forward pass that one of the user's lines asks for.
};

// These are stored on disk and shown in reports.
inline constexpr auto kPartKindNames = std::to_array<std::string_view>(
    {"forward", "backward", "recompute", "optimizer", "data", "prefill", "decode", "span",
     "function", "own_code", "other", "line"});

constexpr std::string_view NameOf(PartKind kind) {
  return kPartKindNames[static_cast<size_t>(kind)];
}

// Whether the kind is all the name that such a part needs.
constexpr bool IsStandard(PartKind kind) { return kind < PartKind::kSpan; }

constexpr std::optional<PartKind> StandardPartNamed(std::string_view name) {
  for (uint8_t kind = 0; IsStandard(PartKind{kind}); ++kind) {
    if (kPartKindNames[kind] == name) return PartKind{kind};
  }
  return std::nullopt;
}

// A path of PhaseTotals.loop_paths has the spans that were open, and then the stack, each from the
// outermost in. Only its last frame has a line of its own, and that of a forward pass has its
// caller's. Frames with these files are not functions:
inline constexpr std::string_view kUserSpanFile = "<user span>";
// A span that is a standard part, or else the call of a compiled function.
inline constexpr std::string_view kPartSpanFile = "<part span>";
// In the stack, this stands for the frames of a framework that make up a standard part.
inline constexpr std::string_view kPartCallFile = "<part call>";

}  // namespace stepscope

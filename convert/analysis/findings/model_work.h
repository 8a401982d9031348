// What the findings about the model's own work share, on the CPU as on a device.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "convert/analysis/findings/culprits.h"
#include "convert/analysis/findings/replay.h"
#include "convert/analysis/findings/steady_state.h"
#include "convert/model/parts.h"

namespace stepscope {

struct Finding;

// Where a gain cannot be replayed, the fix is assumed to remove this part of the time.
inline constexpr double kAssumedSaving = 0.5;

// Returns the settings of that name which held at their latest reading.
std::vector<const proto::Setting*> SettingsNamed(const SteadyState& steady, std::string_view name);
double BytesOfSettings(const SteadyState& steady, std::string_view name);

// These return a mean step's time: in the ops that have a pattern, and in running the ops of a kind
// of part.
ByCategory TimeInPattern(const SteadyState& steady, const char* pattern);
ByCategory TimeInPart(const SteadyState& steady, PartKind kind);

// torch.compile refuses a model whose gradients are differentiated again.
bool CanBeCompiled(const SteadyState& steady);

ByCategory Scaled(ByCategory ns, double factor);
ByCategory Added(ByCategory ns, const ByCategory& more);
Category LargestCategory(const ByCategory& ns);

// Sets a fix that removes the fraction `saving` of the finding's time.
void AssumeSaving(const SteadyState& steady, double saving, Finding& finding);

// Returns the user's frames, from the outermost in, that most of the charges' weight lies under.
std::vector<uint32_t> MainUserPath(const SteadyState& steady,
                                   absl::FunctionRef<double(const proto::Charge&)> weight);

// Returns the fix that removes the fraction `saving` of the finding's time in each category.
WhatIf Removing(const SteadyState& steady, double saving, const Finding& finding);

// Whether more than half of the culprit's time is in `charges`.
bool IsMostlyIn(const Culprit& culprit, const std::set<const proto::Charge*>& charges);

}  // namespace stepscope

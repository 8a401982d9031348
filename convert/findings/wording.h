// How frames and culprits are named to the user.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/findings/culprits.h"
#include "convert/findings/steady_state.h"

namespace stepscope {

// "heavy_augment (train.py:79)" for the user's code, "PIL.Image.open" for a library's.
std::string FrameName(const proto::Summary& summary, uint32_t frame);

std::string CulpritName(const proto::Summary& summary, const Culprit& culprit);

// The same with its caller, without which a helper's name may say little.
std::string FullCulpritName(const proto::Summary& summary, const Culprit& culprit);

// At most eight links, from the symptom to the cause.
std::vector<std::string> Chain(const SteadyState& steady, const Culprit& culprit,
                               const std::string& last_link);

}  // namespace stepscope

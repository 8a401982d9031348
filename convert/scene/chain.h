// Follows some lost time from where it shows to what caused it.
#pragma once

#include <vector>

#include "convert/scene/clock.h"
#include "convert/scene/scene.h"
#include "protos/view.pb.h"

namespace stepscope {

// Of the stretch of one top-level category around `time`. With `of_idle_device` it is of the
// device's whole gap there, if there is one.
view::Chain ChainAt(const Scene& scene, RunClock clock, Nanos time, bool of_idle_device);

// Of the `count` longest stretches that overlap `extent`, and of as many gaps.
std::vector<view::Chain> LongestChains(const Scene& scene, RunClock clock, Interval extent,
                                       size_t count);

}  // namespace stepscope

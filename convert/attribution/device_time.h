#pragma once

#include <vector>

#include "convert/attribution/category.h"
#include "convert/timeline/timeline.h"

namespace stepscope {

struct DeviceBusy {
  Interval interval;
  Category category;
};

// When the rank's device, the one with the most compute, held the loop up: sorted and without
// overlaps. Across streams, compute hides collectives, and both hide copies.
std::vector<DeviceBusy> FindDeviceBusy(const Timeline& timeline);

}  // namespace stepscope

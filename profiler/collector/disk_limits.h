#pragma once

#include <cstdint>

#include "convert/recording/segmenter.h"

namespace stepscope {

// How much one run may take.
struct DiskLimits {
  static constexpr uint64_t kDefaultBytes = 2'000'000'000;

  // An equal share for each launcher that this host has, as under srun or mpirun.
  static DiskLimits ShareOf(uint64_t bytes_of_host);

  // Under a small cap they are small too, since the journals hold one until it is saved.
  Segmenter::Limits segments() const;

  uint64_t bytes = kDefaultBytes;
};

}  // namespace stepscope

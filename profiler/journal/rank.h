#pragma once

#include <cstdint>
#include <cstdlib>

#include "profiler/journal/format.h"

namespace stepscope::journal {

// `value_of` is like getenv().
template <typename Lookup = decltype(&std::getenv)>
int32_t RankFromEnvironment(Lookup value_of = &std::getenv) {
  const char* text = nullptr;
  for (const char* variable : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    if (text == nullptr) text = value_of(variable);
  }
  if (text == nullptr) return kNoRank;
  char* end = nullptr;
  const long value = std::strtol(text, &end, 10);
  const bool valid = end != text && *end == '\0' && value >= 0 && value <= INT32_MAX;
  return valid ? static_cast<int32_t>(value) : kNoRank;
}

}  // namespace stepscope::journal

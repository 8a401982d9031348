#include "profiler/sampler/line_table.h"

#include <algorithm>

namespace stepscope {
namespace {

// Six bits to a byte, with the sign in the lowest.
int64_t ReadSignedVarint(std::span<const uint8_t> bytes) {
  int64_t value = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 6); ++i) {
    value |= int64_t{bytes[i] & 63} << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// From 3.11, an entry's first byte has its top bit set, its form in the next four, and its length.
int64_t LineChange(std::span<const uint8_t> entry) {
  constexpr int kFirstOneLineForm = 10;
  constexpr int kNoColumnsForm = 13;
  constexpr int kLongForm = 14;
  const int form = entry[0] >> 3 & 15;
  if (form == kNoColumnsForm || form == kLongForm) return ReadSignedVarint(entry.subspan(1));
  return form >= kFirstOneLineForm && form < kNoColumnsForm ? form - kFirstOneLineForm : 0;
}

}  // namespace

LineTable::LineTable(int python_minor_version, int first_line,
                     std::span<const uint8_t> co_linetable) {
  runs_[0].line = first_line;
  if (python_minor_version == 10) {
    // Pairs of a length in bytes and a change of line.
    constexpr int8_t kNoLine = -128;
    for (size_t i = 0; i + 1 < co_linetable.size(); i += 2) {
      const auto change = static_cast<int8_t>(co_linetable[i + 1]);
      Extend(co_linetable[i] / 2, change == kNoLine ? 0 : change);
    }
    return;
  }
  for (size_t i = 0; i < co_linetable.size(); ++i) {
    if ((co_linetable[i] & 128) == 0) continue;
    Extend((co_linetable[i] & 7) + 1, LineChange(co_linetable.subspan(i)));
  }
}

uint32_t LineTable::LineOf(int64_t instruction) const {
  const auto run =
      std::ranges::upper_bound(runs_.begin(), runs_.end() - 1, instruction, {}, &Run::end);
  return static_cast<uint32_t>(std::max<int64_t>(0, run->line));
}

void LineTable::Extend(int64_t instructions, int64_t line_change) {
  if (line_change != 0) runs_.push_back({runs_.back().end, runs_.back().line + line_change});
  runs_.back().end += instructions;
}

}  // namespace stepscope

#include "convert/files/sharing.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace stepscope {
namespace {

// A process that read less than this part of what another did only looked at the data.
constexpr double kLeastPart = 0.1;
constexpr double kDividedCopies = 1.1;
// Two sharded readers that are shuffled anew cover less than this of each other for two rounds.
constexpr double kNearlyAll = 0.85;
constexpr double kMostRereading = 1.5;

struct Party {
  uint32_t serial = 0;
  double bytes = 0;
  const std::vector<ByteRange>* ranges = nullptr;
};

double BytesIn(const std::vector<ByteRange>& ranges) {
  double bytes = 0;
  for (const ByteRange range : ranges) bytes += static_cast<double>(range.end - range.begin);
  return bytes;
}

void FindMainFile(const std::vector<ByteRange>& merged, Sharing& sharing) {
  double most = 0;
  double in_file = 0;
  for (size_t i = 0; i < merged.size(); ++i) {
    if (i > 0 && merged[i].file != merged[i - 1].file) in_file = 0;
    in_file += static_cast<double>(merged[i].end - merged[i].begin);
    if (in_file <= most) continue;
    most = in_file;
    sharing.main_file = merged[i].file;
  }
  sharing.one_file = most >= kNearlyAll * BytesIn(merged);
}

// Leaves all that the parties read in `merged`. `scale` undoes the sampling.
Sharing Compare(const std::vector<Party>& parties, double scale, std::vector<ByteRange>& merged) {
  const Party& busiest = *std::ranges::max_element(parties, {}, &Party::bytes);
  Sharing sharing{.busiest_serial = busiest.serial};
  double all_bytes = 0;
  double read = 0;
  double covered = 0;
  for (const Party& party : parties) {
    all_bytes += party.bytes;
    if (party.bytes < kLeastPart * busiest.bytes) continue;
    ++sharing.readers;
    read += party.bytes;
    covered += BytesIn(*party.ranges) * scale;
    merged.insert(merged.end(), party.ranges->begin(), party.ranges->end());
  }
  MergeRanges(merged);
  FindMainFile(merged, sharing);
  sharing.busiest_share = busiest.bytes / std::max(1.0, all_bytes);
  sharing.distinct_bytes = BytesIn(merged) * scale;
  sharing.copies = std::max(1.0, covered / std::max(1.0, sharing.distinct_bytes));
  using enum Sharing::Verdict;
  sharing.verdict = sharing.copies <= kDividedCopies                 ? kDivided
                    : read > kMostRereading * covered                ? kRepeated
                    : sharing.copies >= kNearlyAll * sharing.readers ? kDuplicated
                                                                     : kOverlapping;
  return sharing;
}

}  // namespace

std::vector<Sharing> FindSharing(const ReadRanges& ranges) {
  std::map<int, std::map<int, std::vector<Party>>> epochs;
  for (const auto& [reader, reading] : ranges.readings()) {
    if (reading.ranges.empty()) continue;
    epochs[reader.epoch][reader.rank].push_back(
        {reader.serial, static_cast<double>(reading.bytes), &reading.ranges});
  }
  if (epochs.size() > 1) epochs.erase(0);

  const double scale = std::ldexp(1, ranges.sampling());
  std::vector<Sharing> found;
  for (const auto& [epoch, ranks] : epochs) {
    std::map<int, std::vector<ByteRange>> of_rank;
    std::vector<Party> rank_parties;
    for (const auto& [rank, processes] : ranks) {
      Sharing& sharing = found.emplace_back(Compare(processes, scale, of_rank[rank]));
      sharing.epoch = epoch;
      sharing.rank = rank;
      // Copies inside a rank are told of there, and are no second round.
      double bytes = 0;
      for (const Party& process : processes) bytes += process.bytes / sharing.copies;
      rank_parties.push_back({0, bytes, &of_rank[rank]});
    }
    if (std::vector<ByteRange> merged; ranks.size() > 1)
      found.emplace_back(Compare(rank_parties, scale, merged)).epoch = epoch;
  }
  return found;
}

}  // namespace stepscope

#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"
#include "convert/journal/clock_map.h"
#include "convert/journal/io_call.h"
#include "convert/journal/journal_folder.h"
#include "convert/journal/release_chunk.h"
#include "convert/timeline/spans.h"
#include "convert/timeline/symbols.h"

namespace stepscope {

struct SpanName {
  SpanKind kind = SpanKind::kRange;
  TextId text = kNoText;

  bool operator==(const SpanName&) const = default;
};

// Receives a journal's records. Those of one thread come in the order that they were written.
class RecordSink {
 public:
  virtual ~RecordSink() = default;

  // Names the thread that the following records come from.
  virtual void OnThread(uint32_t tid, absl::string_view name) = 0;
  virtual void OnBegin(Nanos time, SpanName name, Spans::Attributes attributes) = 0;
  virtual void OnEnd(Nanos time, SpanName name, Spans::Attributes attributes) = 0;
  virtual void OnInstant(Nanos time, SpanName name, Spans::Attributes attributes) = 0;
  virtual void OnCaller(StackId stack) = 0;
  virtual void OnActivity(SpanName name, const journal::ActivityBody& activity,
                          Spans::Attributes attributes) = 0;
  virtual void OnDevice(TextId name, const journal::DeviceBody& device) = 0;
  virtual void OnResident(Nanos time, const journal::ResidentBody& resident) = 0;
  virtual void OnLoss(Interval lost) = 0;
  virtual void OnThreadEnd() = 0;
  virtual void OnSample(Nanos time, const journal::SampleBody& sample, StackId stack) = 0;
  virtual void OnProcessEnd(Nanos time, const journal::ProcessEndBody& end) = 0;
  virtual void OnIo(const IoTarget& target, const IoCall& call) = 0;
  virtual void OnChildEnd(const journal::ChildEndBody& end) = 0;
  virtual void OnStorage(const journal::StorageBody& storage) = 0;
};

// Reads one journal bit by bit while its process writes it. It trusts nothing in the file: damage
// costs the rest of its chunk, and is reported. A copy reads on by itself.
class JournalReader {
 public:
  explicit JournalReader(JournalHeader header) : header_(std::move(header)) {}

  // Finds the chunks that have appeared, and gives their anchors to `clock`.
  void Scan(ClockMap& clock);
  // Delivers what has been committed to the chunks found so far, each record once. A run of calls
  // that may still grow is held back, unless this is the `last` reading.
  void Read(const ClockMap& clock, Symbols& symbols, RecordSink& sink, bool last = false);
  // Says how far the reading has come. A later reader that resumes from there gives only the file
  // calls beyond it, and all other records.
  void Tell(proto::Bookmark& bookmark);
  void Resume(proto::Bookmark bookmark) { resumed_ = std::move(bookmark); }
  // Gives back the full chunks that hold nothing from `time` on, nor beyond the last bookmark.
  void ReleaseBefore(Nanos time, Disposal disposal = Disposal::kReuse);

  const JournalHeader& header() const { return header_; }
  // A sentence for the user, or empty.
  const std::string& damage() const { return damage_; }

 private:
  struct Extent {
    uint64_t offset;
    uint64_t size;
  };
  struct OpenChunk {
    Extent extent;
    uint64_t sequence;
    std::shared_ptr<const Mapping> mapping;
    size_t next_word;
    uint64_t time_base;
    Nanos last_time = 0;
    bool finished = false;
    std::vector<IoTarget> targets;
  };
  struct FinishedChunk {
    Extent extent;
    Nanos last_time;
    bool bookmarked = false;
  };
  class Decoder;

  struct Scanning {
    const Descriptor& file;
    uint64_t file_size;
    uint64_t chunk_count;
    ClockMap& clock;
  };

  // Returns the end of the last chunk found in `range`, and notes the gaps before that.
  uint64_t ScanRange(const Scanning& scan, Extent range);
  size_t CountedWords(uint64_t sequence) const;
  void NoteDamage(absl::string_view what, uint64_t offset);

  JournalHeader header_;
  uint64_t scanned_ = journal::kPageBytes;
  uint64_t chunks_found_ = 0;
  uint64_t next_sequence_ = 0;
  proto::Bookmark resumed_;
  std::vector<Extent> gaps_;  // Where a thread may be about to write a chunk's header.
  std::vector<OpenChunk> open_;
  std::deque<FinishedChunk> finished_;
  std::vector<SpanName> names_;
  int scan_error_ = 0;  // Of the latest scan. The next tries again.
  std::string damage_;
};

}  // namespace stepscope

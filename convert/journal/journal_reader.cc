#include "convert/journal/journal_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <optional>

#include "absl/strings/str_cat.h"

namespace stepscope {
namespace {

using journal::ChunkHeader;
using journal::kPageBytes;
using journal::RecordHeader;
using journal::RecordType;
using Words = std::span<const uint64_t>;

constexpr size_t kWordBytes = sizeof(uint64_t);

const ChunkHeader& HeaderOf(const Mapping& chunk) {
  return *reinterpret_cast<const ChunkHeader*>(chunk.bytes().data());
}

// Skips holes, which is where released chunks were.
uint64_t NextDataPage(const Descriptor& file, uint64_t offset) {
  const off_t data = lseek(file.get(), static_cast<off_t>(offset), SEEK_DATA);
  if (data < 0) return errno == ENXIO ? UINT64_MAX : offset;
  return std::max(offset, data / kPageBytes * kPageBytes);
}

// Read, not mapped: touching a hole in a full tmpfs would raise SIGBUS. The magic number is stored
// last, so it is read first. It is zero if there is no header.
ChunkHeader ReadChunkHeader(const Descriptor& file, uint64_t offset) {
  ChunkHeader header{};
  const auto read = [&](size_t size) {
    return pread(file.get(), &header, size, static_cast<off_t>(offset)) ==
           static_cast<ssize_t>(size);
  };
  const bool whole = read(sizeof header.magic) && header.magic != 0 && read(sizeof header);
  return whole ? header : ChunkHeader{};
}

bool IsSound(const ChunkHeader& header) {
  return header.magic == journal::kChunkMagic && header.size_bytes > 0 &&
         header.size_bytes % kPageBytes == 0 && header.size_bytes <= journal::kMaxChunkBytes;
}

template <typename Body>
bool Take(Words& words, Body& body) {
  if (words.size_bytes() < sizeof body) return false;
  std::memcpy(&body, words.data(), sizeof body);
  words = words.subspan(sizeof body / kWordBytes);
  return true;
}

template <typename Body, typename Receiver>
bool Deliver(Words words, Receiver receive) {
  Body body{};
  if (!Take(words, body)) return false;
  receive(body);
  return true;
}

}  // namespace

// Decodes the records of one chunk. Its methods return false for a record that makes no sense.
class JournalReader::Decoder {
 public:
  Decoder(OpenChunk& chunk, std::vector<SpanName>& names, const ClockMap& clock, Symbols& symbols,
          RecordSink& sink, size_t counted_words)
      : chunk_(chunk),
        names_(names),
        clock_(clock),
        symbols_(symbols),
        sink_(sink),
        counted_words_(counted_words) {}

  bool Decode(RecordHeader record, Words body) {
    switch (record.type) {
      case RecordType::kName:
        return Define(record.name, body);
      case RecordType::kTimeBase:
        return Take(body, chunk_.time_base);
      case RecordType::kBegin:
      case RecordType::kEnd:
      case RecordType::kInstant:
        return DeliverEdge(record, body);
      case RecordType::kSample:
        return DeliverSample(record, body);
      case RecordType::kCaller: {
        const std::optional<StackId> stack = TakeStack(body);
        if (stack) sink_.OnCaller(*stack);
        return stack.has_value();
      }
      case RecordType::kActivity:
        return DeliverActivity(record, body);
      case RecordType::kDevice:
        return record.name < names_.size() &&
               Deliver<journal::DeviceBody>(
                   body, [&](auto device) { sink_.OnDevice(names_[record.name].text, device); });
      case RecordType::kResident:
        return Deliver<journal::ResidentBody>(
            body, [&](auto resident) { sink_.OnResident(TimeOf(record), resident); });
      case RecordType::kStorage:
        return Deliver<journal::StorageBody>(body, [&](auto storage) { sink_.OnStorage(storage); });
      case RecordType::kProcessEnd:
        return Deliver<journal::ProcessEndBody>(
            body, [&](auto end) { sink_.OnProcessEnd(TimeOf(record), end); });
      case RecordType::kChildEnd:
        return Deliver<journal::ChildEndBody>(body, [&](auto end) { sink_.OnChildEnd(end); });
      case RecordType::kLoss:
        return Deliver<journal::Ticks>(
            body, [&](auto since) { sink_.OnLoss({clock_.ToUnix(since), TimeOf(record)}); });
      case RecordType::kTarget:
        return DefineTarget(record.name, body);
      case RecordType::kCall:
      case RecordType::kTransfer:
        return DeliverIo(record, body);
      case RecordType::kThreadEnd:
        sink_.OnThreadEnd();
        [[fallthrough]];
      case RecordType::kChunkEnd:
        chunk_.finished = true;
        return true;
    }
    return false;
  }

 private:
  Nanos TimeOf(RecordHeader record) {
    return chunk_.last_time = clock_.ToUnix(journal::Ticks{chunk_.time_base + record.tick_offset});
  }

  bool Define(journal::NameId id, Words body) {
    journal::NameBody name{};
    if (!Take(body, name) || name.size_bytes > body.size_bytes() ||
        static_cast<size_t>(name.kind) >= kSpanKindNames.size()) {
      return false;
    }
    if (id >= names_.size()) names_.resize(id + 1);
    names_[id] = {name.kind,
                  symbols_.Intern({reinterpret_cast<const char*>(body.data()), name.size_bytes})};
    return true;
  }

  bool DefineTarget(journal::NameId slot, Words body) {
    journal::TargetBody target{};
    if (slot >= journal::kTargetSlots || !Take(body, target) ||
        target.size_bytes > body.size_bytes() || target.kind > journal::TargetKind::kSocket) {
      return false;
    }
    if (slot >= chunk_.targets.size()) chunk_.targets.resize(slot + 1);
    chunk_.targets[slot] =
        IoTarget::Of(target.kind, {reinterpret_cast<const char*>(body.data()), target.size_bytes});
    return true;
  }

  bool DeliverIo(RecordHeader record, Words body) {
    const auto [slot, op] = std::bit_cast<journal::CallName>(record.name);
    journal::TransferBody run{.amount = {.calls = 1}};
    const bool is_run = record.type == RecordType::kTransfer;
    if (!(is_run ? Take(body, run) : Take(body, run.call)) || slot >= chunk_.targets.size() ||
        op > journal::FileOp::kFailed || run.amount.calls == 0) {
      return false;
    }
    const Nanos first_end = TimeOf(record);
    if (chunk_.next_word < counted_words_) return true;
    const uint64_t ticks = chunk_.time_base + record.tick_offset;
    const Nanos busy_ns =
        Interval{clock_.ToUnix(journal::Ticks{ticks - run.call.busy_ticks}), first_end}.length();
    const uint64_t calls = run.amount.calls;
    const uint64_t run_ticks = uint64_t{run.call.run_ticks} << journal::CallBody::kRunShift;
    const Nanos end = calls > 1 ? clock_.ToUnix(journal::Ticks{ticks + run_ticks}) : first_end;
    sink_.OnIo(
        chunk_.targets[slot],
        {.op = op,
         .interval = {std::min(end - busy_ns, first_end - busy_ns / static_cast<Nanos>(calls)),
                      end},
         .busy_ns = busy_ns,
         .calls = calls,
         .sequential_calls = calls - (run.call.sequential != 0 ? 0 : 1),
         .offset = run.offset,
         .bytes = run.amount.bytes,
         .in_detail = run.call.in_detail != 0});
    return true;
  }

  // A stack's number means something only in a Timeline, so no journal may hold one.
  std::optional<Spans::Attributes> TakeAttributes(Words body) {
    if (body.size() > attributes_.size()) return std::nullopt;
    for (size_t i = 0; i < body.size(); ++i) {
      attributes_[i] = std::bit_cast<AttributeWord>(body[i]);
      const Attribute key = attributes_[i].key();
      if (static_cast<size_t>(key) >= kAttributeNames.size() || key == Attribute::kStack)
        return std::nullopt;
    }
    return Spans::Attributes(attributes_.data(), body.size());
  }

  std::optional<StackId> TakeStack(Words body) {
    StackId stack = kNoStack;
    for (journal::SampleFrame frame{}; Take(body, frame);) {
      if (std::max(frame.function, frame.file) >= names_.size()) return std::nullopt;
      stack =
          symbols_.Push(stack, {names_[frame.function].text, names_[frame.file].text, frame.line});
    }
    return stack;
  }

  bool DeliverActivity(RecordHeader record, Words body) {
    journal::ActivityBody activity{};
    const auto attributes = Take(body, activity) ? TakeAttributes(body) : std::nullopt;
    if (record.name >= names_.size() || !attributes) return false;
    // The device's clock is only roughly the host's, but nothing ends long after it was written.
    const Nanos latest = TimeOf(record) + kSecond;
    if (activity.begin_ns <= 0 || activity.begin_ns > activity.end_ns || activity.end_ns > latest) {
      activity.begin_ns = activity.end_ns = 0;
    }
    sink_.OnActivity(names_[record.name], activity, *attributes);
    return true;
  }

  bool DeliverEdge(RecordHeader record, Words body) {
    const auto taken = TakeAttributes(body);
    if (record.name >= names_.size() || !taken) return false;
    const Spans::Attributes attributes = *taken;
    const SpanName name = names_[record.name];
    if (record.type == RecordType::kBegin) {
      sink_.OnBegin(TimeOf(record), name, attributes);
    } else if (record.type == RecordType::kEnd) {
      sink_.OnEnd(TimeOf(record), name, attributes);
    } else {
      sink_.OnInstant(TimeOf(record), name, attributes);
    }
    return true;
  }

  bool DeliverSample(RecordHeader record, Words body) {
    journal::SampleBody sample{};
    if (!Take(body, sample) || static_cast<size_t>(sample.state) >= kThreadStateNames.size() ||
        std::max(sample.run_ns, sample.queued_ns) > kLatest) {
      return false;
    }
    const std::optional<StackId> stack = TakeStack(body);
    if (stack) sink_.OnSample(TimeOf(record), sample, *stack);
    return stack.has_value();
  }

  OpenChunk& chunk_;
  std::vector<SpanName>& names_;
  const ClockMap& clock_;
  Symbols& symbols_;
  RecordSink& sink_;
  const size_t counted_words_;
  std::array<AttributeWord, kAttributeNames.size()> attributes_;
};

void JournalReader::Scan(ClockMap& clock) {
  // The count comes first: a thread's later chunk is within it only if its earlier ones are whole.
  const uint64_t chunk_count = journal::Load(header_->chunk_count);
  scan_error_ = 0;
  if (chunk_count == chunks_found_ && chunk_count > 0) return;
  const Descriptor file(header_.path(), O_RDONLY);
  struct stat status{};
  if (!file.ok() || fstat(file.get(), &status) != 0) {
    scan_error_ = errno;
    return;
  }
  const Scanning scan{file, static_cast<uint64_t>(status.st_size), chunk_count, clock};
  if (scan.file_size % kPageBytes != 0) NoteDamage("is cut off", scan.file_size);

  for (const Extent gap : std::exchange(gaps_, {})) {
    const uint64_t covered = ScanRange(scan, gap);
    const uint64_t end = gap.offset + gap.size;
    if (covered < end) gaps_.push_back({covered, end - covered});
  }
  if (scan.file_size > scanned_) scanned_ = ScanRange(scan, {scanned_, scan.file_size - scanned_});
  std::ranges::sort(open_, {}, &OpenChunk::sequence);
}

uint64_t JournalReader::ScanRange(const Scanning& scan, Extent range) {
  uint64_t covered = range.offset;
  uint64_t offset = covered;
  uint64_t suspect = 0;
  while ((offset = NextDataPage(scan.file, offset)) < range.offset + range.size) {
    const ChunkHeader header = ReadChunkHeader(scan.file, offset);
    if (!IsSound(header)) {
      // These may be the records of a chunk whose header was written just after we passed it.
      if (header.magic != 0 && offset > suspect && damage_.empty()) {
        suspect = std::exchange(offset, covered);
        continue;
      }
      if (header.magic != 0) NoteDamage("is damaged", offset);
      offset += kPageBytes;
      continue;
    }
    if (header.sequence >= scan.chunk_count && header.tid != 0) {
      offset += header.size_bytes;  // For the next scan.
      continue;
    }
    const Extent extent{offset, std::min<uint64_t>(header.size_bytes, scan.file_size - offset)};
    if (extent.size < header.size_bytes) NoteDamage("is cut off", scan.file_size);
    if (header.tid != 0) {
      auto mapping = std::make_shared<Mapping>(scan.file, extent.offset, extent.size);
      if (mapping->bytes().size() < sizeof header) {
        scan_error_ = extent.size < sizeof header ? 0 : errno;
        break;
      }
      scan.clock.Add(header.opened);
      open_.push_back({extent, header.sequence, std::move(mapping), sizeof header / kWordBytes,
                       static_cast<uint64_t>(header.opened.ticks)});
      ++chunks_found_;
      next_sequence_ = std::max(next_sequence_, header.sequence + 1);
    }
    if (offset > covered) gaps_.push_back({covered, offset - covered});
    covered = offset += header.size_bytes;
  }
  return covered;
}

void JournalReader::Read(const ClockMap& clock, Symbols& symbols, RecordSink& sink, bool last) {
  if (last && scan_error_ != 0)
    NoteDamage(absl::StrCat("cannot be read (", std::strerror(scan_error_), ")"), scanned_);
  for (OpenChunk& chunk : open_) {
    const absl::string_view bytes = chunk.mapping->bytes();
    const Words words(reinterpret_cast<const uint64_t*>(bytes.data()), bytes.size() / kWordBytes);
    const auto word_at = [&](size_t at) {
      return at < words.size() ? journal::Load(words[at]) : 0;
    };
    const auto committed = [&] {
      const uint64_t word = word_at(chunk.next_word);
      const auto record = std::bit_cast<RecordHeader>(word);
      const bool may_grow = record.type == RecordType::kTransfer && !last &&
                            word_at(chunk.next_word + 1 + record.body_words) == 0;
      return may_grow ? 0 : word;
    };
    if (committed() == 0) continue;
    const ChunkHeader& header = HeaderOf(*chunk.mapping);
    sink.OnThread(header.tid,
                  {header.thread_name, strnlen(header.thread_name, sizeof header.thread_name)});
    Decoder decoder(chunk, names_, clock, symbols, sink, CountedWords(chunk.sequence));
    for (uint64_t word = 0; !chunk.finished && (word = committed()) != 0;) {
      const auto record = std::bit_cast<RecordHeader>(word);
      const Words rest = words.subspan(chunk.next_word + 1);
      if (record.body_words > rest.size() ||
          !decoder.Decode(record, rest.first(record.body_words))) {
        NoteDamage("is damaged", chunk.extent.offset + chunk.next_word * kWordBytes);
        chunk.finished = true;
      }
      chunk.next_word += 1 + record.body_words;
    }
    if (chunk.finished) {
      finished_.push_back({chunk.extent, chunk.last_time});
      chunk.mapping = {};
    }
  }
  std::erase_if(open_, [](const OpenChunk& chunk) { return chunk.finished; });
}

void JournalReader::Tell(proto::Bookmark& bookmark) {
  bookmark.set_chunks(next_sequence_);
  for (const OpenChunk& chunk : open_)
    (*bookmark.mutable_words())[chunk.sequence] = chunk.next_word;
  for (FinishedChunk& chunk : finished_) chunk.bookmarked = true;
}

size_t JournalReader::CountedWords(uint64_t sequence) const {
  if (sequence >= resumed_.chunks()) return 0;
  const auto partly = resumed_.words().find(sequence);
  return partly != resumed_.words().end() ? partly->second : SIZE_MAX;
}

void JournalReader::ReleaseBefore(Nanos time, Disposal disposal) {
  std::erase_if(finished_, [&](const FinishedChunk& chunk) {
    if (chunk.last_time >= time || !chunk.bookmarked) return false;
    if (ReleaseChunk(header_.path(), chunk.extent.offset, chunk.extent.size, disposal) ==
        Released::kForReuse) {
      gaps_.push_back(chunk.extent);
    }
    return true;
  });
}

void JournalReader::NoteDamage(absl::string_view what, uint64_t offset) {
  if (!damage_.empty()) return;
  damage_ = absl::StrCat("The journal ", header_.path().string(), " ", what, " at byte ", offset,
                         ". What could be read of it is in the report; the rest is lost.");
}

}  // namespace stepscope

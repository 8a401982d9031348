#include "convert/import/journal/assembler.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "base/text.h"
#include "convert/import/journal/demangle.h"
#include "convert/import/journal/python_functions.h"
#include "profiler/journal/budget.h"

namespace stepscope {
namespace {

uint64_t BytesUsedBy(const JournalReader& reader) {
  const uint64_t taken = journal::Load(reader.header()->taken_bytes);
  return taken - std::min(taken, reader.freed_bytes());
}

}  // namespace

class Assembler::Sink final : public RecordSink {
 public:
  Sink(Assembler& assembler, PendingProcess& process) : assembler_(assembler), process_(process) {}

  const std::vector<journal::ChildEndBody>& ends_of_unknown_children() const {
    return ends_of_unknown_children_;
  }

  void OnThread(uint32_t tid, std::string_view name) override {
    thread_ = &process_.Thread(tid);
    thread_->track().name = ValidUtf8(name);
  }

  void OnBegin(Nanos time, SpanName name, Spans::Attributes attributes) override {
    name.kind = KindHere(name.kind);
    assembler_.ops_seen_ += name.kind == SpanKind::kOp ? 1 : 0;
    process_.has_compiled |= name.kind == SpanKind::kCompile;
    if (name.kind == SpanKind::kLoaderStart && !thread_->IsInside(name.kind))
      process_.epochs.Start(time, attributes);
    // With no Python, only the user's spans can say where a thread is.
    const bool stands_for_function =
        name.kind == SpanKind::kUserSpan && process_.reader->header()->is_python == 0;
    const StackId caller = stands_for_function ? thread_->Caller() : kNoStack;
    thread_->Begin(Seen(time), name, attributes);
    if (!stands_for_function) return;
    Symbols& symbols = *assembler_.symbols_;
    thread_->SetCaller(symbols.Push(caller, {name.text, symbols.Intern(kAnnotationFile)}));
  }

  void OnEnd(Nanos time, SpanName name, Spans::Attributes attributes) override {
    name.kind = KindHere(name.kind);
    thread_->End(Seen(time), name, attributes);
    if (name.kind == SpanKind::kForward) thread_->FollowDecoding(*assembler_.symbols_);
  }

  void OnInstant(Nanos time, SpanName name, Spans::Attributes attributes) override {
    if (name.kind == SpanKind::kWarning) {
      Warn(process_.warnings, Warning::TEXT, {.subject = assembler_.symbols_->text(name.text)});
    } else if (name.kind == SpanKind::kDetailOn || name.kind == SpanKind::kDetailOff) {
      process_.SetDetail(time, name.kind == SpanKind::kDetailOn);
    } else if (name.kind == SpanKind::kDataset || name.kind == SpanKind::kSharedMemoryFull) {
      process_.host_memory.Note(time, name.kind, assembler_.symbols_->text(name.text), attributes,
                                process_.facts);
    } else if (name.kind == SpanKind::kDeviceUnseen) {
      process_.devices.NoteUse();
    } else if (name.kind >= SpanKind::kTraceBegin && name.kind <= SpanKind::kTraceEnd) {
      assembler_.ops_seen_ += name.kind == SpanKind::kTraceBegin ? 1 : 0;
      process_.traces.Note(name.kind, {static_cast<uint32_t>(thread_->track().id), Seen(time)},
                           attributes);
    } else {
      process_.has_optimizer |= name.kind == SpanKind::kOptimizerSetup;
      thread_->Instant(Seen(time), name, attributes);
    }
  }

  void OnCaller(StackId stack) override { thread_->SetCaller(stack); }
  void OnSignature(const Signature& signature) override { thread_->SetSignature(signature); }
  void OnActivity(SpanName name, const journal::ActivityBody& activity,
                  Spans::Attributes attributes) override {
    if (IsDeviceWork(name.kind)) {
      assembler_.ops_seen_ += 1;
      name.text = assembler_.Demangled(name.text);
    }
    Seen(activity.end_ns);
    process_.AddActivity(name, activity, attributes);
  }
  void OnDevice(TextId name, const journal::DeviceBody& device) override {
    process_.devices.Describe(assembler_.symbols_->text(name), device);
  }
  void OnResident(Nanos time, const journal::ResidentBody& resident) override {
    if (Ignores(resident.serial)) return;
    assembler_.Process(resident.serial)
        .resident.push_back({time, static_cast<double>(resident.blocks) * journal::kBlockBytes});
  }
  void OnMemory(const MemoryRecord& record) override {
    Seen(record.time);
    process_.memory.Add(static_cast<uint32_t>(thread_->track().id), record);
  }
  void OnLoss(Interval lost) override { thread_->Lose(lost, *assembler_.symbols_); }

  void OnThreadEnd() override { thread_->Interrupt(0); }

  void OnSample(Nanos time, const journal::SampleBody& sample, StackId stack) override {
    assembler_.latest_sample_ = std::max(assembler_.latest_sample_, time);
    if (Ignores(sample.serial)) return;
    PendingProcess& sampled = assembler_.Process(sample.serial);
    sampled.facts.set_samples(sampled.facts.samples() + 1);
    if (sample.torn != 0) {
      sampled.facts.set_torn_samples(sampled.facts.torn_samples() + 1);
      return;
    }
    PendingThread& thread = sampled.Thread(sample.tid);
    if (sampled.facts.access() == proto::SAMPLED) {
      sampled.guessers[sample.tid].Follow(time, stack, *assembler_.symbols_, thread, [&] {
        return assembler_.CountWorkersOf(sampled.facts.pid());
      });
    }
    thread.AddSample({Seen(time), stack, sample.state, static_cast<Nanos>(sample.run_ns),
                      static_cast<Nanos>(sample.queued_ns)});
  }

  void OnProcessEnd(Nanos time, const journal::ProcessEndBody& end) override {
    if (Ignores(end.serial)) return;
    proto::Process& facts = assembler_.Process(end.serial).facts;
    if (facts.end_ns() == 0) facts.set_end_ns(Seen(time));
    if (end.wait_status != journal::kUnknownStatus) facts.set_wait_status(end.wait_status);
  }

  void OnChildEnd(const journal::ChildEndBody& end) override {
    if (!assembler_.NoteChildEnd(end)) ends_of_unknown_children_.push_back(end);
  }

  void OnStorage(const journal::StorageBody& storage) override {
    if (!Ignores(storage.serial)) assembler_.Process(storage.serial).NoteStorage(storage);
  }

  void OnHostMemory(Nanos time, const journal::HostMemoryBody& body, TextId counter) override {
    if (Ignores(body.serial)) return;
    PendingProcess& process = assembler_.Process(body.serial);
    process.host_memory.Add(time, body, assembler_.symbols_->text(counter), process.facts);
  }
  void OnMemoryKill(Nanos time, const journal::MemoryKillBody& body, TextId counter) override {
    if (Ignores(body.serial)) return;
    assembler_.Process(body.serial).host_memory.Add(time, body, assembler_.symbols_->text(counter));
  }
  void OnWorkerMemory(Nanos time, const journal::WorkerMemoryBody& body) override {
    if (!Ignores(body.serial)) assembler_.Process(body.serial).host_memory.Add(time, body);
  }

  void OnIo(const IoTarget& target, const IoCall& call) override {
    Seen(call.interval.end);
    process_.io.Add(target, call, assembler_.io_settings_, *thread_, *assembler_.symbols_);
  }

 private:
  bool Ignores(uint32_t serial) const { return assembler_.ignored_.contains(serial); }

  // A loader that a request makes for itself is no input pipeline, unless the request trains.
  SpanKind KindHere(SpanKind kind) const {
    const bool loads = kind >= SpanKind::kLoaderStart && kind <= SpanKind::kCollate;
    return loads && !process_.has_optimizer && thread_->IsInside(SpanKind::kRequestWork)
               ? SpanKind::kRange
               : kind;
  }

  Nanos Seen(Nanos time) {
    assembler_.latest_event_ = std::max(assembler_.latest_event_, time);
    return time;
  }

  Assembler& assembler_;
  PendingProcess& process_;
  PendingThread* thread_ = nullptr;
  std::vector<journal::ChildEndBody> ends_of_unknown_children_;
};

Assembler Assembler::Branch(uint32_t root_pid) const {
  Assembler branch = *this;
  branch.root_pid_ = root_pid;
  for (auto& [serial, process] : branch.processes_) process.io = {};
  for (const auto& [serial, process] : processes_) branch.IgnoreIfOutside(serial);
  return branch;
}

// A process that has changed its rank has several bookmarks, and the furthest one counts.
void Assembler::Resume(const proto::Bookmark& bookmark) {
  const auto progress = [](const proto::Bookmark& mark) {
    uint64_t words = 0;
    for (const auto& [sequence, read] : mark.words()) words += read;
    return std::tuple(mark.chunks(), -static_cast<int64_t>(mark.words().size()), words);
  };
  proto::Bookmark& known = resumed_[bookmark.serial()];
  if (progress(bookmark) >= progress(known)) known = bookmark;
}

void Assembler::AdoptNewJournals() {
  for (JournalHeader& header : folder_.TakeNew()) Adopt(std::move(header));
}

bool Assembler::NoteChildEnd(const journal::ChildEndBody& end) {
  PendingProcess* child = FindPid(end.pid);
  if (child != nullptr) child->facts.set_wait_status(end.wait_status);
  return child != nullptr;
}

void Assembler::Scan() {
  AdoptNewJournals();
  for (const uint32_t serial : live_) {
    PendingProcess& process = Process(serial);
    if (!process.reader) continue;
    const Nanos pending = journal::Load(process.reader->header()->device_pending_since_ns);
    process.device_pending_since = pending > 0 ? pending : kForever;
    process.reader->Scan(clock_);
  }
}

void Assembler::Drain(bool last, Nanos until) {
  Scan();
  const auto has_ended = [&](const PendingProcess& process) {
    return process.ended() && process.facts.end_ns() <= until;
  };
  // A process that is known to have ended before this reading has nothing more to write after it.
  std::vector<uint32_t> still_live;
  std::ranges::copy_if(live_, std::back_inserter(still_live),
                       [&](uint32_t serial) { return !has_ended(Process(serial)); });
  any_tracer_running_ = false;
  std::vector<journal::ChildEndBody> child_ends;
  for (const uint32_t serial : live_) {
    PendingProcess& process = Process(serial);
    if (!process.reader) continue;
    JournalReader& reader = *process.reader;
    Sink sink(*this, process);
    const bool is_over = has_ended(process);
    reader.Read(clock_, *symbols_, sink, last || is_over, is_over ? kForever : until);
    std::ranges::copy(sink.ends_of_unknown_children(), std::back_inserter(child_ends));
    ops_seen_ += process.traces.ReadEnded(trace_reader_, symbols_, process);
    any_tracer_running_ |= !has_ended(process) && process.traces.open_since() != kForever;
    any_device_used_ |= process.devices.used();
    if (!reader.damage().empty())
      Warn(process.warnings, Warning::JOURNAL_DAMAGED, {.subject = reader.damage()});
  }
  AssignReadsToEpochs();
  live_ = std::move(still_live);
  // A child may have begun and ended since the journals were listed.
  if (!child_ends.empty()) AdoptNewJournals();
  for (const journal::ChildEndBody& end : child_ends) NoteChildEnd(end);
}

std::vector<Nanos> Assembler::Slices(uint64_t bytes) {
  Scan();
  std::vector<std::pair<Nanos, uint64_t>> chunks;
  for (const auto& [serial, process] : processes_) {
    if (process.reader) process.reader->ListUnread(clock_, chunks);
  }
  std::ranges::sort(chunks);
  std::vector<Nanos> times;
  uint64_t in_slice = 0;
  for (const auto& [opened, size] : chunks) {
    if (in_slice >= bytes) times.push_back(opened);
    in_slice = (in_slice >= bytes ? 0 : in_slice) + size;
  }
  return times;
}

// A worker's epochs are its owner's.
void Assembler::AssignReadsToEpochs() {
  for (const uint32_t serial : live_) {
    PendingProcess& process = Process(serial);
    if (!process.reader || !process.io.has_unassigned_reads()) continue;
    const PendingProcess* owner = FindPid(journal::Load(process.reader->header()->owner_pid));
    const std::vector<Epoch> epochs = owner != nullptr ? owner->epochs.Of(process.facts.begin_ns())
                                                       : process.epochs.Of(std::nullopt);
    process.io.AssignEpochs(epochs, serial, io_settings_);
  }
}

int Assembler::CountWorkersOf(uint32_t pid) {
  return static_cast<int>(std::ranges::count_if(live_, [&](uint32_t serial) {
    const PendingProcess& process = Process(serial);
    return process.reader && !process.ended() &&
           journal::Load(process.reader->header()->owner_pid) == pid;
  }));
}

std::map<int, Assembler::Processes> Assembler::Ranks() {
  absl::flat_hash_map<uint32_t, int> rank_of_pid;
  std::vector<std::pair<PendingProcess*, int>> ranked;
  std::set<int> known;
  std::set<int> exact;
  for (auto& [serial, process] : processes_) {
    if (!process.reader || serial == journal::kLauncherSerial) continue;
    const journal::FileHeader& header = *process.reader->header();
    const auto owner = rank_of_pid.find(journal::Load(header.owner_pid));
    const int rank = owner != rank_of_pid.end() ? owner->second : journal::Load(header.rank);
    rank_of_pid[header.pid] = rank;
    ranked.emplace_back(&process, rank);
    if (rank >= 0) known.insert(rank);
    if (rank >= 0 && journal::Load(header.job_info.exact) != 0) exact.insert(rank);
  }
  // If some ranks are exact, any other is only a launcher's node number.
  if (!exact.empty()) known = std::move(exact);
  std::map<int, Processes> ranks;
  Processes& lowest = ranks[known.empty() ? 0 : *known.begin()];
  for (const auto& [process, rank] : ranked)
    (known.contains(rank) ? ranks[rank] : lowest).push_back(process);
  return ranks;
}

journal::JobInfo Assembler::JobInfoOf(const Processes& processes) {
  journal::JobInfo best{};
  for (const PendingProcess* process : processes) {
    const journal::JobInfo& shared = process->reader->header()->job_info;
    const journal::JobInfo its{journal::Load(shared.job), journal::Load(shared.world_size),
                               journal::Load(shared.exact)};
    if (its.world_size > 0 && its.exact >= best.exact) best = its;
  }
  return best;
}

Timeline Assembler::Cut(const Processes& processes, Interval extent) {
  Timeline timeline{.symbols = symbols_};
  timeline.SetExtent(extent);
  timeline.segment.set_world_size(JobInfoOf(processes).world_size);
  MergeWarnings(warnings(), *timeline.segment.mutable_typed_warnings());
  std::map<journal::Uuid, int> ordinals;
  for (PendingProcess* process : processes) {
    ordinals.merge(process->devices.Ordinals());
    if (process->ended() && process->facts.end_ns() <= extent.end) process->Conclude();
    process->CutInto(timeline, clock_, io_settings_);
    MergeWarnings(process->warnings, *timeline.segment.mutable_typed_warnings());
  }
  if (timeline.has_device()) {
    AddGpuReadings(gpu_readings_, ordinals, timeline);
  } else {
    for (Track& thread : timeline.threads) ExposePythonFunctions(*symbols_, thread.spans);
  }
  return timeline;
}

void Assembler::Release(const std::map<int, Nanos>& saved_until, Disposal disposal) {
  Nanos all_saved_until = kForever;
  for (const auto& [rank, processes] : Ranks()) {
    const auto saved = saved_until.find(rank);
    const Nanos until = saved != saved_until.end() ? saved->second : 0;
    all_saved_until = std::min(all_saved_until, until);
    for (PendingProcess* process : processes) {
      const uint32_t serial = process->facts.serial();
      process->traces.ReleaseBefore(until, disposal);
      if (process->ended() && process->facts.end_ns() <= until) {
        if (disposal != Disposal::kLeave) unlink(process->reader->header().path().c_str());
        freed_.bytes += BytesUsedBy(*process->reader);
        ++freed_.journals;
        Forget(serial);
      } else {
        ReleaseChunks(*process->reader, until, disposal);
      }
    }
  }
  if (auto& reader = Process(journal::kLauncherSerial).reader) {
    proto::Bookmark unused;  // The launcher's journal has no file calls.
    reader->FillBookmark(unused);
    ReleaseChunks(*reader, all_saved_until, disposal);
  }
  clock_.ForgetBefore(all_saved_until);
  std::erase_if(gpu_readings_,
                [&](const GpuReading& gpu) { return gpu.reading.time < all_saved_until; });
}

void Assembler::ReleaseChunks(JournalReader& reader, Nanos before, Disposal disposal) {
  const uint64_t freed_before = reader.freed_bytes();
  reader.ReleaseBefore(before, disposal);
  freed_.bytes += reader.freed_bytes() - freed_before;
}

double Assembler::Backlog() const {
  uint64_t bytes = 0;
  for (const auto& [serial, process] : processes_) {
    if (!process.reader) continue;
    if (!process.ended()) {
      bytes += process.reader->unsaved_bytes();
    } else if (process.facts.end_ns() > process.cut_until) {
      bytes += BytesUsedBy(*process.reader);
    }
  }
  // The room has a floor, or a budget that something else has used up would cause a segment per
  // page.
  const journal::Control& control = folder_.control();
  const uint64_t room = std::max(journal::RoomForRecords(control), control.budget_bytes / 64 + 1);
  return static_cast<double>(bytes) / static_cast<double>(room);
}

Warnings Assembler::Losses() const {
  Warnings losses;
  const journal::Control& control = folder_.control();
  if (const uint32_t failed = journal::Load(control.failed_journals)) {
    Warn(losses, Warning::JOURNALS_NOT_CREATED,
         {.subject = CauseOfLoss(journal::Load(control.failure_errno)), .count = failed});
  }
  if (!folder_.control_intact())
    Warn(losses, Warning::CONTROL_FILE_EMPTIED,
         {.subject = folder_.path() / journal::kControlFile});
  for (const absl::Status& error : folder_.Unreadable())
    Warn(losses, Warning::JOURNAL_SKIPPED, {.subject = std::string(error.message())});
  const auto launcher = processes_.find(journal::kLauncherSerial);
  if (launcher == processes_.end() || !launcher->second.reader) return losses;
  if (const JournalReader::Loss loss = launcher->second.reader->loss(); loss.records > 0) {
    Warn(losses, Warning::SAMPLER_RECORDS_LOST,
         {.subject = loss.cause, .count = static_cast<int64_t>(loss.records)});
  } else if (const Nanos unsampled = UnsampledTime(); unsampled > 0) {
    Warn(losses, Warning::SAMPLER_STOPPED, {.numbers = {unsampled}});
  }
  return losses;
}

// A working sampler samples each live Python several times a second, so a long gap means a fault.
Nanos Assembler::UnsampledTime() const {
  constexpr Nanos kLongestGap = kSecond;
  const bool expects_samples = std::ranges::any_of(processes_, [](const auto& entry) {
    return !entry.second.ended() && entry.second.facts.samples() > 0;
  });
  const Nanos gap = latest_event_ - latest_sample_;
  const bool is_paused = journal::Load(folder_.control().paused) != 0;
  return expects_samples && !is_paused && gap > kLongestGap ? gap : 0;
}

PendingProcess& Assembler::Process(uint32_t serial) {
  const auto [entry, added] = processes_.try_emplace(serial);
  if (added) entry->second.facts.set_serial(serial);
  return entry->second;
}

PendingProcess* Assembler::FindPid(uint32_t pid) {
  const auto found = serial_of_pid_.find(pid);
  return found != serial_of_pid_.end() ? &Process(found->second) : nullptr;
}

TextId Assembler::Demangled(TextId name) {
  const auto [entry, added] = demangled_.try_emplace(name, name);
  if (added) entry->second = symbols_->Intern(Demangle(symbols_->text(name)));
  return entry->second;
}

void Assembler::Adopt(JournalHeader header) {
  const uint32_t serial = header->serial;
  PendingProcess& process = Process(serial);
  clock_.Add(header->opened);
  process.facts.set_pid(header->pid);
  process.facts.set_begin_ns(clock_.ToUnix(header->opened.ticks));
  process.facts.set_command(
      ValidUtf8({header->command, strnlen(header->command, sizeof header->command)}));
  if (!folder_.control().preloaded())
    process.facts.set_access(header->address != 0 ? proto::JOINED : proto::SAMPLED);
  const PendingProcess* parent = FindPid(header->parent_pid);
  process.lineage = parent != nullptr ? parent->lineage : std::vector{header->parent_pid};
  process.lineage.push_back(header->pid);
  serial_of_pid_[header->pid] = serial;
  process.reader.emplace(std::move(header), beside_collector_);
  if (auto resumed = resumed_.extract(serial)) {
    process.epochs.Resume(resumed.mapped());
    process.reader->Resume(std::move(resumed.mapped()));
  }
  live_.push_back(serial);
  IgnoreIfOutside(serial);
}

void Assembler::IgnoreIfOutside(uint32_t serial) {
  const PendingProcess& process = Process(serial);
  if (root_pid_ == 0 || serial == journal::kLauncherSerial || !process.reader ||
      std::ranges::count(process.lineage, root_pid_) > 0) {
    return;
  }
  ignored_.insert(serial);
  Forget(serial);
}

void Assembler::Forget(uint32_t serial) {
  const PendingProcess& process = Process(serial);
  if (FindPid(process.facts.pid()) == &process) serial_of_pid_.erase(process.facts.pid());
  std::erase(live_, serial);
  processes_.erase(serial);
}

}  // namespace stepscope

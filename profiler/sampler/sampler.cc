#include "profiler/sampler/sampler.h"

#include <algorithm>
#include <cstdlib>
#include <list>
#include <memory>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "profiler/sampler/process_sampler.h"

namespace stepscope {
namespace {

constexpr Nanos kInterval = 10 * kMillisecond;
constexpr Nanos kIntervalInDetail = 2500 * kMicrosecond;
// A long run has samples to spare, so the rate then drops until it takes half a percent of a core.
constexpr Nanos kIntervalPerCost = 200;
constexpr Nanos kLongestInterval = 40 * kMillisecond;
// Keeps samples from falling in step with a periodic loop.
constexpr double kJitter = 0.3;

constexpr Nanos kFirstCensusInterval = 100 * kMillisecond;
constexpr Nanos kLastCensusInterval = 3 * kSecond;
constexpr int kMaxStrangersNamed = 10;
constexpr size_t kMaxCommandBytes = 60;

// Zeroed pages that cost nothing until they are used.
auto NewNameTable() {
  void* memory = std::calloc(1, sizeof(journal::NameTable));
  if (memory == nullptr) throw std::bad_alloc();
  return std::unique_ptr<journal::NameTable, decltype(&std::free)>(
      static_cast<journal::NameTable*>(memory), &std::free);
}

}  // namespace

class Sampler::Loop {
 public:
  Loop(JournalFolder journals, journal::JournalFile& own_journal, Options options)
      : journals_(std::move(journals)),
        options_(options),
        pid_namespace_(own_journal.header().pid_namespace),
        log_(own_journal, *names_) {}

  // Returns the time until the next.
  Nanos Tick() {
    const Nanos now = journal::ReadClockNs(CLOCK_MONOTONIC);
    Adopt();
    processes_.remove_if(
        [&](ProcessSampler& process) { return !process.Tick(now) && NoteEnd(process); });
    if (now >= next_census_) {
      LookForStrangers();
      census_interval_ = std::min(census_interval_ * 5 / 4, kLastCensusInterval);
      next_census_ = now + census_interval_;
    }
    return PauseAfter(journal::ReadClockNs(CLOCK_MONOTONIC) - now);
  }

  void Finish(int wait_status) {
    Adopt();
    processes_.remove_if(
        [&](ProcessSampler& process) { return !process.IsAlive() && NoteEnd(process); });
    if (job_serial_) log_.AddProcessEnd({*job_serial_, wait_status});
    log_.Finish();
  }

 private:
  SampleLog out() { return {*names_, log_}; }

  Nanos PauseAfter(Nanos spent) {
    // Capped, so that one tick that was itself preempted does not count for much.
    usual_cost_ += (std::min(spent, kMillisecond) - usual_cost_) / 16;
    const auto in_detail = [](const ProcessSampler& process) {
      return journal::Load(process.header().in_detail) != 0;
    };
    Nanos interval = kInterval;
    if (options_.faster_in_detail && std::ranges::any_of(processes_, in_detail)) {
      interval = kIntervalInDetail;
    } else if (journal::Load(journals_.control().well_sampled) != 0) {
      interval = std::clamp(usual_cost_ * kIntervalPerCost, kInterval, kLongestInterval);
    }
    const double factor = std::uniform_real_distribution(1 - kJitter, 1 + kJitter)(random_);
    // With very many threads, the rate gives way so that we take at most a third of a core.
    return std::max(static_cast<Nanos>(factor * static_cast<double>(interval)) - spent,
                    std::min(2 * spent, 20 * kInterval));
  }

  void Adopt() {
    for (JournalHeader& header : journals_.TakeNew()) {
      if (header->serial == journal::kLauncherSerial) continue;
      if (header->pid_namespace != pid_namespace_) {
        out().Warn(
            "Part of the job runs in a pid namespace of its own, so it has spans but no "
            "stack samples. Run stepscope inside that container.");
        continue;
      }
      // An exec keeps the pid, and the exit status belongs to the last program.
      if (static_cast<pid_t>(header->pid) == options_.job) job_serial_ = header->serial;
      processes_.emplace_back(std::move(header), out());
    }
  }

  bool NoteEnd(const ProcessSampler& process) {
    log_.AddProcessEnd({process.header().serial, journal::kUnknownStatus});
    const auto heir =
        std::find_if(processes_.rbegin(), processes_.rend(),
                     [&](const ProcessSampler& other) { return other.IsHeirOf(process); });
    if (heir != processes_.rend()) process.LeaveStorageUseTo(*heir);
    return true;
  }

  // A process must lack the recorder twice running, since it may be in the middle of an exec.
  void LookForStrangers() {
    std::set<pid_t> recorded;
    for (const ProcessSampler& process : processes_)
      recorded.insert(static_cast<pid_t>(process.header().pid));
    std::map<pid_t, int> sightings;
    for (const pid_t pid : ProcessTree(options_.job)) {
      if (recorded.contains(pid) || !LacksLibrary(pid, "libstepscope.so")) continue;
      sightings[pid] = sightings_[pid] + 1;
      if (sightings[pid] != 2 || ++strangers_ > kMaxStrangersNamed) continue;
      out().Warn(absl::StrCat(
          "Process ", pid, " (", Shorten(ValidUtf8(CommandLine(pid)), kMaxCommandBytes),
          ") was not recorded: it is linked statically, or was started "
          "without LD_PRELOAD.",
          strangers_ == kMaxStrangersNamed ? " Later ones are not listed." : ""));
    }
    sightings_ = std::move(sightings);
  }

  JournalFolder journals_;
  const Options options_;
  const uint64_t pid_namespace_;
  decltype(NewNameTable()) names_ = NewNameTable();
  journal::ThreadLog log_;
  std::list<ProcessSampler> processes_;
  std::optional<uint32_t> job_serial_;
  std::minstd_rand random_{static_cast<uint32_t>(journal::ReadClockNs(CLOCK_MONOTONIC))};
  Nanos usual_cost_ = 0;
  Nanos next_census_ = 0;
  Nanos census_interval_ = kFirstCensusInterval;
  std::map<pid_t, int> sightings_;
  int strangers_ = 0;
};

Sampler::Sampler(JournalFolder journals, journal::JournalFile& own_journal, Options options)
    : thread_([this, loop = std::make_unique<Loop>(std::move(journals), own_journal, options)] {
        std::optional<int> wait_status;
        while (!wait_status) wait_status = Sleep(std::chrono::nanoseconds(loop->Tick()));
        loop->Finish(*wait_status);
      }) {}

Sampler::~Sampler() { Finish(journal::kUnknownStatus); }

void Sampler::Finish(int wait_status) {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    wait_status_ = wait_status;
  }
  finished_.notify_one();
  thread_.join();
}

std::optional<int> Sampler::Sleep(std::chrono::nanoseconds duration) {
  std::unique_lock lock(mutex_);
  finished_.wait_for(lock, duration, [&] { return wait_status_.has_value(); });
  return wait_status_;
}

}  // namespace stepscope

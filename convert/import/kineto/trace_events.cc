#include "convert/import/kineto/trace_events.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "base/text.h"
#include "convert/import/common/python_calls.h"
#include "convert/import/common/torch_events.h"
#include "convert/model/warnings.h"
#include "profiler/journal/device_names.h"
#include "profiler/journal/op_names.h"

namespace stepscope::kineto {
namespace {

// A trace that really starts at zero has other events this soon after.
constexpr Nanos kLongestLeadIn = 60 * kSecond;
constexpr size_t kMaxAtZero = 10'000;

// Parses microseconds in the form that the profiler writes, such as "7331449637263.879".
std::optional<Nanos> ParseThreeDecimals(std::string_view text) {
  constexpr size_t kLongest = 18;
  if (text.size() < 5 || text.size() > kLongest || text[text.size() - 4] != '.')
    return std::nullopt;
  const std::optional<int64_t> whole = json::ParseDigits(text.substr(0, text.size() - 4));
  const std::optional<int64_t> decimals = json::ParseDigits(text.substr(text.size() - 3));
  return whole && decimals ? std::optional(*whole * kMicrosecond + *decimals) : std::nullopt;
}

// The whole part is parsed as an integer, since a double would lose the nanoseconds of a time since
// the epoch.
std::optional<Nanos> ParseMicroseconds(std::string_view text) {
  if (const std::optional<Nanos> usual = ParseThreeDecimals(text)) return usual;
  const size_t point = std::min(text.find('.'), text.size());
  int64_t whole = 0;
  double rest = 0;
  const bool is_plain = text.find_first_of("eE-") == std::string_view::npos &&
                        absl::SimpleAtoi(text.substr(0, point), &whole);
  const std::string_view inexact = is_plain ? text.substr(point) : text;
  if ((!is_plain || !inexact.empty()) && !absl::SimpleAtod(inexact, &rest)) return std::nullopt;
  constexpr int64_t kMax = kLatest / kMicrosecond;
  if (whole > kMax || !(std::abs(rest) < kMax)) return std::nullopt;
  return whole * kMicrosecond + std::llround(rest * kMicrosecond);
}

std::optional<int64_t> ParseDimensions(std::string_view text) {
  if (text.empty()) return std::nullopt;
  uint64_t sizes[3] = {};
  size_t count = 0;
  for (size_t comma = 0; comma != std::string_view::npos; text.remove_prefix(comma + 1)) {
    if (count == std::size(sizes)) return std::nullopt;
    comma = text.find(',');
    sizes[count++] = json::ParseInteger(text.substr(0, comma)).value_or(0);
  }
  return Dimensions{sizes[0], sizes[1], sizes[2]}.Pack();
}

std::optional<int64_t> GroupOf(const json::Record& event) {
  const std::string_view name = event.args["Process Group Name"];
  if (name.empty() || name == "0") return std::nullopt;
  return static_cast<uint32_t>(Fingerprint(name));
}

bool IsOnDevice(Source source) { return source >= Source::kKernel; }

}  // namespace

void TraceEvents::Add(const json::Record& event) {
  const std::string_view phase = event.fields["ph"];
  if (phase == "M" && event.fields["name"] == "thread_name") {
    thread_names_[ThreadOf(event)] = ValidUtf8(event.args["name"]);
  }
  if (phase != "X") {
    if (MemoryEvents::IsOne(event.fields["name"]))
      memory_.Add(event, ThreadOf(event), ParseMicroseconds(event.fields["ts"]));
    return;
  }
  if (const std::string_view category = event.fields["cat"]; category != category_) {
    category_.assign(category.data(), category.size());
    source_ = SourceOf(category);
  }
  const Source source = source_;
  if (source == Source::kUnknown)
    unknown_categories_[Shorten(ValidUtf8(event.fields["cat"]), 40)] += 1;
  if (source == Source::kUnknown || source == Source::kIgnored) return;

  const std::optional<Nanos> begin = ParseMicroseconds(event.fields["ts"]);
  const std::optional<Nanos> length = ParseMicroseconds(event.fields["dur"]);
  if (!begin || !length || begin < 0) {
    ++timeless_;
  } else if (begin > 0) {
    Place(event, source, {*begin, *begin + std::max<Nanos>(0, *length)});
  } else if ((IsOnDevice(source) && length == 0) || at_zero_.size() == kMaxAtZero) {
    timeless_ += 1;
  } else {
    at_zero_.emplace_back(event, std::max<Nanos>(0, *length));
  }
}

void TraceEvents::Finish(proto::Segment& segment) {
  const bool starts_at_zero = extent_.begin < kLongestLeadIn || extent_.begin == kForever;
  for (const auto& [event, length] : at_zero_) {
    if (starts_at_zero) Place(event, SourceOf(event.fields["cat"]), {0, length});
    timeless_ += starts_at_zero ? 0 : 1;
  }
  if (timeless_ > 0) Warn(segment, Warning::EVENTS_WITHOUT_TIME, {.count = timeless_});
  for (const auto& [category, count] : unknown_categories_)
    Warn(segment, Warning::EVENTS_OF_UNKNOWN_CATEGORY, {.subject = category, .count = count});
}

void TraceEvents::Place(const json::Record& event, Source source, Interval interval) {
  extent_ = extent_.Hull(interval);
  attributes_.clear();
  if (IsOnDevice(source)) {
    AddToDevice(event, source, interval);
  } else {
    AddToHost(event, source, interval);
  }
}

void TraceEvents::AddToHost(const json::Record& event, Source source, Interval interval) {
  const std::string_view name = event.fields["name"];
  if (source == Source::kPython && !IsWorthAFrame(name)) return;
  Thread& thread = HostThreadOf(event);
  if (source == Source::kPython) {
    // The address is dropped, since it would give each lock a name of its own.
    thread.python_calls.Add(SpanKind::kRange, symbols_.Intern(name.substr(0, name.find(" at 0x"))),
                            interval);
  } else if (source == Source::kDeviceCall) {
    const auto [kind, text] = Learn(source, name, [&] { return KindOfDeviceCall(name); });
    Note(Attribute::kCorrelation, event.args.Integer("correlation"));
    thread.track.spans.Add(kind == SpanKind::kRange ? SpanKind::kDeviceCall : kind, text, interval,
                           attributes_);
  } else {
    AddOp(event, source, interval, thread.track);
  }
}

void TraceEvents::AddOp(const json::Record& event, Source source, Interval interval, Track& track) {
  const std::string_view name = event.fields["name"];
  // Old traces have one category for ops and annotations, but only an op takes arguments.
  if (source == Source::kOpOrAnnotation && !event.args["Input type"].empty()) source = Source::kOp;
  const SpanKind kind = KindOfHostEvent(source, name);
  if (kind == SpanKind::kOp) {
    const bool is_backward = event.args.Integer("Fwd thread id") > 0;
    Note(is_backward ? Attribute::kBackwardOf : Attribute::kSequence,
         event.args.Integer("Sequence number"));
    const std::string_view calls = event.args["Call stack"];
    if (const StackId stack = calls.empty() ? kNoStack : ParseCallStack(calls, symbols_))
      Note(Attribute::kStack, stack);
    if (const Signature* shapes = shapes_.Of(event.args);
        shapes != nullptr && !IsBookkeepingOp(name)) {
      attributes_.push_back(track.signatures.Add(*shapes));
    }
  } else if (kind == SpanKind::kCollective) {
    Note(Attribute::kGroup, GroupOf(event));
  }
  AddTorchSpan(kind, name, interval, attributes_, symbols_, track.spans);
}

void TraceEvents::AddToDevice(const json::Record& event, Source source, Interval interval) {
  const std::string_view name = event.fields["name"];
  auto [kind, text] = Learn(source, name, [&] {
    return source == Source::kCollective ? SpanKind::kDeviceCollective : KindOfKernel(name);
  });
  Note(Attribute::kCorrelation, event.args.Integer("correlation"));
  Note(Attribute::kBytes, event.args.Integer("bytes"));
  if (kind == SpanKind::kDeviceCollective) Note(Attribute::kGroup, GroupOf(event));
  if (source == Source::kCopy) {
    const Copy copy = ParseCopy(name);
    kind = copy.kind;
    text = symbols_.Intern(NameOfCopy(kind));
    Note(Attribute::kSourceMemory, static_cast<int64_t>(copy.source));
    Note(Attribute::kTargetMemory, static_cast<int64_t>(copy.target));
  } else if (source == Source::kMemset) {
    kind = SpanKind::kDeviceMemset;
    text = symbols_.Intern(kMemsetName);
  } else {
    Note(Attribute::kGrid, ParseDimensions(event.args["grid"]));
    Note(Attribute::kBlock, ParseDimensions(event.args["block"]));
    Note(Attribute::kRegisters, event.args.Integer("registers per thread"));
    Note(Attribute::kSharedBytes, event.args.Integer("shared memory"));
  }
  const auto [pid, tid] = ThreadOf(event);
  streams_[{event.args.Integer("device").value_or(pid), event.args.Integer("stream").value_or(tid)}]
      .spans.Add(kind, text, interval, attributes_);
}

std::pair<SpanKind, TextId> TraceEvents::Learn(Source source, std::string_view name,
                                               absl::FunctionRef<SpanKind()> kind_of) {
  const TextId text = symbols_.Intern(name);
  if (text >= known_.size()) known_.resize(text + 1);
  if (known_[text].first != source) known_[text] = {source, kind_of()};
  return {known_[text].second, text};
}

void TraceEvents::Note(Attribute key, std::optional<int64_t> value) {
  if (value >= 0) attributes_.emplace_back(key, *value);
}

// Names, such as "stream 7", get numbers that no real id has.
int64_t TraceEvents::IdOf(std::string_view text) {
  if (const std::optional<int64_t> id = json::ParseInteger(text)) return *id;
  return named_ids_.try_emplace(text, INT32_MAX - std::ssize(named_ids_)).first->second;
}

TraceEvents::Thread& TraceEvents::HostThreadOf(const json::Record& event) {
  const std::string_view pid = event.fields["pid"];
  const std::string_view tid = event.fields["tid"];
  if (thread_ == nullptr || tid != tid_ || pid != pid_) {
    pid_ = pid;
    tid_ = tid;
    thread_ = &threads_[ThreadOf(event)];
  }
  return *thread_;
}

std::pair<int64_t, int64_t> TraceEvents::ThreadOf(const json::Record& event) {
  return {IdOf(event.fields["pid"]), IdOf(event.fields["tid"])};
}

}  // namespace stepscope::kineto

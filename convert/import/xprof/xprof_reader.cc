#include "convert/import/xprof/xprof_reader.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "base/wire.h"
#include "convert/import/common/imported.h"
#include "convert/import/xprof/device_planes.h"
#include "convert/import/xprof/host_threads.h"
#include "convert/model/warnings.h"
#include "convert/model/xplane/names.h"
#include "convert/model/xplane/space_file.h"
#include "protos/xplane.pb.h"

namespace stepscope {
namespace {

using tensorflow::profiler::XSpace;

struct Contents {
  std::vector<xplane::PlaneView> planes;
  bool cut_off = false;
};

Contents ReadContents(std::string_view space, const TraceSource* file, bool* damaged,
                      proto::Segment& segment) {
  Contents contents;
  for (wire::Reader reader(space, &contents.cut_off); reader.Next();) {
    const wire::Field& field = reader.field();
    if (field.number == XSpace::kPlanesFieldNumber) {
      contents.planes.emplace_back(field.bytes, damaged, file);
    } else if (field.number == XSpace::kHostnamesFieldNumber) {
      segment.set_host(ValidUtf8(field.bytes));
    } else if (field.number == XSpace::kErrorsFieldNumber ||
               field.number == XSpace::kWarningsFieldNumber) {
      Warn(segment, Warning::PROFILER_MESSAGE, {.subject = std::string(field.bytes)});
      if (absl::StrContains(field.bytes, "cupti") || absl::StrContains(field.bytes, "CUPTI"))
        segment.set_uses_device(true);
    }
  }
  return contents;
}

// A Perfetto trace's packets parse as an XSpace's planes, but have a field that no plane has.
bool IsPerfetto(std::string_view bytes) {
  constexpr int kSequenceField = 10;
  bool damaged = false;
  wire::Reader packets(bytes, &damaged);
  if (!packets.Next() || packets.field().number != XSpace::kPlanesFieldNumber) return false;
  bool has_sequence = false;
  for (wire::Reader packet(packets.field().bytes, &damaged); packet.Next();)
    has_sequence |= packet.field().number == kSequenceField;
  return has_sequence && !damaged;
}

std::string_view LikelyFault(std::string_view bytes) {
  if (absl::StrContains(bytes.substr(0, 4096), "\uFFFD"))
    return " is damaged: it was saved as text, which replaced its other bytes";
  return " is not an XPlane file, or is damaged, or is cut off in its first plane";
}

xprof::Clock ClockOf(const Contents& contents) {
  for (const xplane::PlaneView& plane : contents.planes) {
    if (plane.name() != xplane::kEnvironmentPlane) continue;
    const uint64_t start = xplane::FindStat(plane.stats(), xplane::kStartTimeStat).integer;
    return {static_cast<Nanos>(std::min<uint64_t>(start, kLatest))};
  }
  return {};
}

Interval ExtentOf(const xprof::HostEvents& events, const Timeline& timeline) {
  Interval extent = events.extent();
  const auto add = [&](Interval part) { extent = extent.Hull(part); };
  for (const Track& thread : timeline.threads) {
    for (const Sample& sample : thread.samples) add({sample.time, sample.time});
  }
  for (const Device& device : timeline.devices) {
    for (const Track& stream : device.streams) {
      for (const SpanIndex span : stream.spans.indices()) add(stream.spans.interval(span));
    }
  }
  return extent;
}

// Takes the run and the host from a path like <logdir>/plugins/profile/<run>/<host>.xplane.pb.
void NameAfterPath(const Path& path, proto::Segment& segment) {
  std::error_code ignored;
  const Path run = std::filesystem::absolute(path, ignored).parent_path();
  if (run.parent_path().filename() != "profile") return;
  const std::string name = path.filename();
  segment.set_run(ValidUtf8(run.filename().string()));
  if (name.starts_with("perfetto_trace")) return;
  const size_t suffix = std::min(name.find(".xplane"), name.find(".trace.json"));
  segment.set_host(ValidUtf8(name.substr(0, suffix)));
}

}  // namespace

absl::StatusOr<Timeline> ReadXProf(TraceSource& file, std::shared_ptr<Symbols> symbols) {
  RETURN_IF_ERROR(LoadXSpace(file));
  if (IsPerfetto(file.bytes())) {
    return Refuse(file.path(),
                  " is a Perfetto trace, which stepscope does not read; give the recording or "
                  "trace that it was exported from");
  }
  return ReadXSpace(file.bytes(), file.path(), &file, std::move(symbols));
}

absl::StatusOr<Timeline> ReadXSpace(std::string_view space, const Path& path,
                                    const TraceSource* file, std::shared_ptr<Symbols> symbols) {
  const std::string name = path.string();
  Timeline timeline = ImportedTimeline("TensorFlow's profiler", std::move(symbols));
  proto::Segment& segment = timeline.segment;
  bool damaged = false;
  const Contents contents = ReadContents(space, file, &damaged, segment);
  const xprof::Clock clock = ClockOf(contents);
  xprof::HostEvents events(/*from_json=*/file == nullptr);
  xprof::OpsOfLaunches ops;
  xprof::XlaCounts counts(contents.planes);
  for (const xplane::PlaneView& plane : contents.planes) {
    if (plane.name() == xplane::kHostPlane && !events.Add(plane, clock, *timeline.symbols))
      return Refuse(path, " has over a million threads, the most that stepscope reads");
    xprof::AddDevicePlane(plane, clock, counts, timeline, ops);
  }
  if (damaged || contents.planes.empty())
    return absl::InvalidArgumentError(absl::StrCat(name, LikelyFault(space)));
  if (contents.cut_off) Warn(segment, Warning::TRACE_CUT_OFF, {.subject = name});
  if (events.has_launches()) segment.set_uses_device(true);
  const auto is_gpu = [](const auto& plane) {
    return absl::StartsWith(plane.name(), xplane::kGpuPlanePrefix);
  };
  if (!timeline.has_device() && std::ranges::any_of(contents.planes, is_gpu))
    Warn(segment, Warning::GPU_WITHOUT_ACTIVITY);
  if (!timeline.has_device()) segment.clear_devices();
  segment.set_framework(events.is_of_jax() ? proto::JAX : proto::TENSORFLOW);
  if (events.is_of_jax()) segment.set_imported_from("JAX's profiler");

  const Nanos started = xprof::AddHostThreads(events, ops, counts, timeline);
  const Interval extent = ExtentOf(events, timeline);
  if (extent.empty()) {
    const std::string_view cause = contents.cut_off
                                       ? " is cut off before its first whole plane of events"
                                       : " holds no events";
    const Warnings& warnings = segment.typed_warnings();
    const bool has_reason =
        !contents.cut_off && !warnings.empty() && warnings[0].kind() == Warning::PROFILER_MESSAGE;
    return absl::InvalidArgumentError(absl::StrCat(
        name, cause, has_reason ? ". The profiler reported: " + warnings[0].subject() : ""));
  }
  timeline.SetExtent(
      {started < extent.end ? std::max(started, extent.begin) : extent.begin, extent.end});
  AddWindow(timeline.extent(), *segment.mutable_detail());
  if (!timeline.devices.empty()) AddWindow(timeline.extent(), *segment.mutable_device_detail());
  proto::Process& process = *segment.add_processes();
  process.set_serial(1);
  process.set_begin_ns(timeline.extent().begin);
  process.set_end_ns(timeline.extent().end);
  std::erase_if(timeline.threads, [](const Track& thread) {
    return thread.spans.size() == 0 && thread.samples.empty();
  });
  if (timeline.threads.empty()) timeline.threads.push_back({.process = 1});
  NameAfterPath(path, segment);
  timeline.Sort();
  events.allocators().MoveInto(timeline);
  return timeline;
}

}  // namespace stepscope

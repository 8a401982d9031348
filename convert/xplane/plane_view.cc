#include "convert/xplane/plane_view.h"

#include <algorithm>
#include <utility>

#include "base/wire.h"
#include "convert/xplane/names.h"
#include "protos/xplane.pb.h"

namespace stepscope::xplane {
namespace {

using tensorflow::profiler::XEvent;
using tensorflow::profiler::XEventMetadata;
using tensorflow::profiler::XLine;
using tensorflow::profiler::XPlane;
using tensorflow::profiler::XStat;
using tensorflow::profiler::XStatMetadata;

std::pair<int64_t, absl::string_view> ReadMapEntry(absl::string_view bytes, bool* damaged) {
  std::pair<int64_t, absl::string_view> entry;
  for (wire::Reader reader(bytes, damaged); reader.Next();) {
    if (reader.field().number == kMapKeyField) entry.first = reader.field().signed_integer();
    if (reader.field().number == kMapValueField) entry.second = reader.field().bytes;
  }
  return entry;
}

}  // namespace

Stat FindStat(Stats stats, absl::string_view name) {
  const auto found = std::ranges::find(stats, name, &Stat::name);
  return found != stats.end() ? *found : Stat{};
}

PlaneView::PlaneView(absl::string_view bytes, bool* damaged) : damaged_(damaged) {
  // Stat names may come last, and all else needs them.
  for (wire::Reader reader(bytes, damaged); reader.Next();) {
    const wire::Field& field = reader.field();
    if (field.number == XPlane::kStatMetadataFieldNumber) ReadStatMetadata(field.bytes);
  }
  for (wire::Reader reader(bytes, damaged); reader.Next();) {
    switch (const wire::Field& field = reader.field(); field.number) {
      case XPlane::kIdFieldNumber:
        id_ = field.signed_integer();
        break;
      case XPlane::kNameFieldNumber:
        name_ = field.bytes;
        break;
      case XPlane::kLinesFieldNumber:
        lines_.push_back(ReadLine(field.bytes));
        break;
      case XPlane::kEventMetadataFieldNumber:
        ReadEventMetadata(field.bytes);
        break;
      case XPlane::kStatsFieldNumber:
        stats_.push_back(ReadStat(field.bytes));
        break;
      default:
        break;
    }
  }
}

void PlaneView::ForEachEvent(const Line& line, absl::FunctionRef<void(const Event&)> visit) const {
  std::vector<Stat> stats;
  for (wire::Reader events(line.bytes, damaged_); events.Next();) {
    if (events.field().number != XLine::kEventsFieldNumber) continue;
    Event event;
    bool aggregate = false;
    stats.clear();
    for (wire::Reader reader(events.field().bytes, damaged_); reader.Next();) {
      switch (const wire::Field& field = reader.field(); field.number) {
        case XEvent::kMetadataIdFieldNumber:
          event.metadata_id = field.signed_integer();
          break;
        case XEvent::kOffsetPsFieldNumber:
          event.offset_ps = field.signed_integer();
          break;
        case XEvent::kDurationPsFieldNumber:
          event.duration_ps = field.signed_integer();
          break;
        case XEvent::kStatsFieldNumber:
          stats.push_back(ReadStat(field.bytes));
          break;
        case XEvent::kNumOccurrencesFieldNumber:
          aggregate = true;
          break;
        default:
          break;
      }
    }
    event.stats = stats;
    if (!aggregate) visit(event);
  }
}

Stat PlaneView::ReadStat(absl::string_view bytes) const {
  const auto name_of = [&](int64_t id) {
    const auto found = stat_names_.find(id);
    return found != stat_names_.end() ? found->second : absl::string_view();
  };
  Stat stat;
  for (wire::Reader reader(bytes, damaged_); reader.Next();) {
    const wire::Field& field = reader.field();
    if (field.number == XStat::kMetadataIdFieldNumber) {
      stat.name = name_of(field.signed_integer());
    } else if (field.number == XStat::kRefValueFieldNumber) {
      stat.text = name_of(field.signed_integer());
    } else {
      stat.integer = field.integer;
      stat.text = field.bytes;
    }
  }
  return stat;
}

Line PlaneView::ReadLine(absl::string_view bytes) const {
  Line line{.bytes = bytes};
  for (wire::Reader reader(bytes, damaged_); reader.Next();) {
    const wire::Field& field = reader.field();
    if (field.number == XLine::kIdFieldNumber) line.id = field.signed_integer();
    if (field.number == XLine::kNameFieldNumber) line.name = field.bytes;
    if (field.number == XLine::kTimestampNsFieldNumber) line.timestamp_ns = field.signed_integer();
  }
  return line;
}

void PlaneView::ReadStatMetadata(absl::string_view entry) {
  const auto [id, bytes] = ReadMapEntry(entry, damaged_);
  for (wire::Reader reader(bytes, damaged_); reader.Next();) {
    const wire::Field& field = reader.field();
    if (field.number == XStatMetadata::kNameFieldNumber) stat_names_[id] = field.bytes;
  }
}

void PlaneView::ReadEventMetadata(absl::string_view entry) {
  const auto [id, bytes] = ReadMapEntry(entry, damaged_);
  EventMetadata& metadata = event_metadata_[id];
  for (wire::Reader reader(bytes, damaged_); reader.Next();) {
    const wire::Field& field = reader.field();
    if (field.number == XEventMetadata::kNameFieldNumber) metadata.name = field.bytes;
    if (field.number == XEventMetadata::kStatsFieldNumber) {
      metadata.stats.push_back(ReadStat(field.bytes));
    }
  }
}

}  // namespace stepscope::xplane

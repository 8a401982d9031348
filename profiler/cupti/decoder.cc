#include "profiler/cupti/decoder.h"

#include <algorithm>
#include <initializer_list>

#include "profiler/host/tracer.h"
#include "profiler/journal/device_names.h"

namespace stepscope::cupti {
namespace {

using journal::kHost;
using journal::kNoThread;

const char* NameOfSync(uint32_t type) {
  constexpr const char* kNames[] = {"Sync", "Event sync", "Stream waits for event", "Stream sync",
                                    "Context sync"};
  return kNames[type < std::size(kNames) ? type : 0];
}

// CUPTI's own work, and the driver's that it reports alike.
const char* NameOfOverhead(uint32_t type) {
  constexpr const char* kNames[] = {
      "Driver overhead", "CUPTI buffer flush",    "CUPTI instrumentation", "CUPTI resource",
      "Module loading",  "Lazy function loading", "Command buffer full",   "CUPTI buffer request"};
  return kNames[type >> 16 < std::size(kNames) ? type >> 16 : 0];
}

SpanKind KindOfCopy(Direction direction) {
  if (direction == Direction::kHostToDevice || direction == Direction::kHostToArray)
    return SpanKind::kCopyToDevice;
  if (direction == Direction::kDeviceToHost || direction == Direction::kArrayToHost)
    return SpanKind::kCopyToHost;
  return SpanKind::kCopyOnDevice;
}

class Decoder {
 public:
  Decoder(const Calls& calls, journal::ThreadLog& log) : calls_(calls), log_(log) {}

  void Decode(const Record& record) {
    switch (record.kind) {
      case Kind::kKernel:
        return AddKernel(reinterpret_cast<const KernelRecord&>(record));
      case Kind::kCopy:
      case Kind::kPeerCopy:
      case Kind::kMemset:
        return AddMemory(reinterpret_cast<const MemoryRecord&>(record));
      case Kind::kDriverCall:
      case Kind::kRuntimeCall:
        return AddCall(reinterpret_cast<const CallRecord&>(record));
      case Kind::kSync: {
        const auto& sync = reinterpret_cast<const SyncRecord&>(record);
        return Add(tracer::Intern(SpanKind::kRange, NameOfSync(sync.type)), sync, kHost, kNoThread,
                   {});
      }
      case Kind::kOverhead: {
        const auto& overhead = reinterpret_cast<const OverheadRecord&>(record);
        return Add(tracer::Intern(SpanKind::kRange, NameOfOverhead(overhead.type)), overhead, kHost,
                   overhead.object_kind == kThreadObject ? overhead.tid : kNoThread, {});
      }
      case Kind::kDevice:
        return AddDevice(reinterpret_cast<const DeviceRecord&>(record));
    }
  }

  size_t timeless() const { return timeless_; }

 private:
  template <typename Timed>
  void Add(journal::NameId name, const Timed& record, uint32_t device, uint32_t track,
           std::initializer_list<AttributeWord> attributes) {
    if (record.start == 0 || record.end < record.start) {
      ++timeless_;
      return;
    }
    log_.AddActivity(
        name, {static_cast<int64_t>(record.start), static_cast<int64_t>(record.end), device, track},
        attributes);
  }

  void AddKernel(const KernelRecord& kernel) {
    const std::string_view name = kernel.name != nullptr ? kernel.name : "(unnamed kernel)";
    const auto pack = [](const uint32_t (&size)[3]) {
      return Dimensions{size[0], size[1], size[2]}.Pack();
    };
    Add(tracer::InternUnbounded(KindOfKernel(name), name), kernel, kernel.device, kernel.stream,
        {{Attribute::kCorrelation, kernel.correlation},
         {Attribute::kGrid, pack(kernel.grid)},
         {Attribute::kBlock, pack(kernel.block)},
         {Attribute::kRegisters, kernel.registers},
         {Attribute::kSharedBytes, kernel.static_shared_bytes + kernel.dynamic_shared_bytes}});
  }

  void AddMemory(const MemoryRecord& memory) {
    const AttributeWord bytes(Attribute::kBytes, memory.bytes);
    const AttributeWord correlation(Attribute::kCorrelation, memory.kind == Kind::kPeerCopy
                                                                 ? memory.peer_copy_correlation
                                                                 : memory.correlation);
    if (memory.kind == Kind::kMemset) {
      Add(tracer::Intern(SpanKind::kDeviceMemset, kMemsetName), memory, memory.device,
          memory.stream, {correlation, bytes});
      return;
    }
    const SpanKind kind = KindOfCopy(memory.direction);
    Add(tracer::Intern(kind, NameOfCopy(kind)), memory, memory.device, memory.stream,
        {correlation,
         bytes,
         {Attribute::kSourceMemory, memory.source},
         {Attribute::kTargetMemory, memory.target}});
  }

  void AddCall(const CallRecord& call) {
    const Domain domain = call.kind == Kind::kRuntimeCall ? Domain::kRuntime : Domain::kDriver;
    if (const journal::NameId name = calls_.NameOf(domain, call.callback)) {
      Add(name, call, kHost, call.tid, {{Attribute::kCorrelation, call.correlation}});
    }
  }

  void AddDevice(const DeviceRecord& device) {
    journal::DeviceBody body{.ordinal = device.ordinal,
                             .cores = device.cores,
                             .clock_khz = device.clock_khz,
                             .compute_major = static_cast<uint16_t>(device.compute_major),
                             .compute_minor = static_cast<uint16_t>(device.compute_minor),
                             .memory_bytes = device.memory_bytes,
                             .bytes_per_second = device.kilobytes_per_second * 1000};
    std::ranges::copy(device.uuid, body.uuid.begin());
    log_.AddDevice(tracer::Intern(SpanKind::kRange, device.name != nullptr ? device.name : ""),
                   body);
  }

  const Calls& calls_;
  journal::ThreadLog& log_;
  size_t timeless_ = 0;
};

}  // namespace

size_t DecodeBuffer(const Functions& cupti, const Calls& calls, std::span<uint8_t> buffer,
                    journal::ThreadLog& log) {
  Decoder decoder(calls, log);
  for (Record* record = nullptr;
       cupti.next_record(buffer.data(), buffer.size(), &record) == Result::kSuccess;) {
    decoder.Decode(*record);
  }
  return decoder.timeless();
}

}  // namespace stepscope::cupti

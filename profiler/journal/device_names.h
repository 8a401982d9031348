// What the names of GPU runtimes mean, for the recorder and for readers of other tools' traces.
#pragma once

#include <string_view>
#include <utility>

#include "profiler/journal/vocabulary.h"

namespace stepscope {

// CUDA, HIP and Level Zero name their calls alike. The first that matches counts.
inline constexpr std::pair<std::string_view, SpanKind> kDeviceCallWords[] = {
    {"Synchronize", SpanKind::kDeviceWait}, {"HostFunc", SpanKind::kDeviceCall},
    {"Launch", SpanKind::kLaunch},          {"Memcpy", SpanKind::kCopyCall},
    {"MemoryCopy", SpanKind::kCopyCall},    {"Memset", SpanKind::kDeviceCall},
    {"WaitEvent", SpanKind::kDeviceCall},   {"Malloc", SpanKind::kAllocate},
    {"MemAlloc", SpanKind::kAllocate},      {"HostAlloc", SpanKind::kAllocate},
    {"HostRegister", SpanKind::kAllocate},  {"Free", SpanKind::kAllocate},
};

// kRange for a call that neither queues work, nor waits for it, nor allocates.
constexpr SpanKind KindOfDeviceCall(std::string_view name) {
  for (const auto& [word, kind] : kDeviceCallWords) {
    if (name.find(word) != std::string_view::npos) return kind;
  }
  return SpanKind::kRange;
}

// The name may be mangled.
constexpr SpanKind KindOfKernel(std::string_view name) {
  // Old releases of NCCL named a kernel after its collective: ncclAllReduceRingLLKernel.
  if (name.starts_with("nccl")) return SpanKind::kDeviceCollective;
  for (const std::string_view word : {"ncclKernel", "ncclDevKernel", "ncclSymk", "ncclSymDevKernel",
                                      "rcclGenericKernel", "mscclKernel"}) {
    if (name.find(word) != std::string_view::npos) return SpanKind::kDeviceCollective;
  }
  return SpanKind::kDeviceKernel;
}

// XProf knows copies by these names.
constexpr const char* NameOfCopy(SpanKind kind) {
  if (kind == SpanKind::kCopyToDevice) return "MemcpyHToD";
  return kind == SpanKind::kCopyToHost ? "MemcpyDToH" : "MemcpyDToD";
}
inline constexpr char kMemsetName[] = "Memset";

}  // namespace stepscope

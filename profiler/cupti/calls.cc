#include "profiler/cupti/calls.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "profiler/host/tracer.h"
#include "profiler/journal/device_names.h"

namespace stepscope::cupti {

void Calls::Choose(const Functions& cupti) {
  for (const Domain domain : {Domain::kDriver, Domain::kRuntime}) {
    for (uint32_t callback = 1; callback < kMaxCallbacks; ++callback) {
      const char* found = nullptr;
      if (cupti.get_callback_name(domain, callback, &found) != Result::kSuccess || found == nullptr)
        continue;
      // "cudaLaunchKernel_ptsz_v7000" is cudaLaunchKernel.
      std::string_view name = found;
      name.remove_suffix(name.size() - std::min(name.size(), name.find('_')));
      if (const SpanKind kind = KindOfDeviceCall(name); kind != SpanKind::kRange) {
        names_[domain == Domain::kRuntime][callback] = tracer::Intern(kind, name);
      }
    }
  }
}

void Calls::Switch(const Functions& cupti, bool on) const {
  if (cupti.enable_runtime_call == nullptr) {
    for (const Kind kind : {Kind::kDriverCall, Kind::kRuntimeCall})
      (on ? cupti.enable : cupti.disable)(kind);
    return;
  }
  for (uint32_t callback = 1; callback < kMaxCallbacks; ++callback) {
    if (NameOf(Domain::kDriver, callback) != 0) cupti.enable_driver_call(callback, on);
    if (NameOf(Domain::kRuntime, callback) != 0) cupti.enable_runtime_call(callback, on);
  }
}

}  // namespace stepscope::cupti

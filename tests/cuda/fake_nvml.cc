// Built as libnvidia-ml.so.1: two GPUs, of which the second is the one that fake_cuda.cc simulates.
// It is throttled, and cannot tell its power. FAKE_NVML_HANGS hangs the start.

#include <nvml.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace {

char devices[2];
bool IsOurs(nvmlDevice_t device) { return reinterpret_cast<char*>(device) == &devices[1]; }

template <typename Value>
nvmlReturn_t Answer(Value* place, Value value) {
  *place = value;
  return NVML_SUCCESS;
}

}  // namespace

nvmlReturn_t nvmlInit_v2() {
  while (std::getenv("FAKE_NVML_HANGS") != nullptr) pause();
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) { return Answer(count, 2U); }
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return Answer(device, reinterpret_cast<nvmlDevice_t>(&devices[index]));
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned size) {
  std::snprintf(text, size, "GPU-00000000-0000-0000-0000-0000000000%s",
                IsOurs(device) ? "42" : "17");
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  return Answer(rates, {.gpu = IsOurs(device) ? 90U : 3U, .memory = 1});
}
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t, nvmlMemory_t* memory) {
  return Answer(memory, {.total = 80'000'000'000, .free = 50'000'000'000, .used = 30'000'000'000});
}
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t, unsigned*) { return NVML_ERROR_NOT_SUPPORTED; }
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t, nvmlClockType_t type, unsigned* mhz) {
  return Answer(mhz, type == NVML_CLOCK_SM ? 1500U : 1U);
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t, nvmlClockType_t type, unsigned* mhz) {
  return Answer(mhz, type == NVML_CLOCK_SM ? 2000U : 1U);
}
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t, unsigned long long* reasons) {
  return Answer<unsigned long long>(reasons, nvmlClocksEventReasonSwThermalSlowdown);
}

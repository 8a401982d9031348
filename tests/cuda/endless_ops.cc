// A native thread's work: PyTorch ops without the GIL, which go on while Python ends.

#include <unistd.h>

#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int aoti_torch_empty_strided(int64_t dimensions, const int64_t* sizes,
                                        const int64_t* strides, int type, int device_type,
                                        int device, void** tensor);
extern "C" int aoti_torch_zero_(void* tensor);
extern "C" int Py_IsInitialized();
// NOLINTEND(readability-identifier-naming)

extern "C" void RunOpsUntilPythonHasEnded() {
  constexpr int kFloat = 6;
  constexpr int64_t kOne = 1;
  void* tensor = nullptr;
  aoti_torch_empty_strided(1, &kOne, &kOne, kFloat, 0, 0, &tensor);
  for (int late_ops = 0; late_ops < 100; late_ops += 1 - Py_IsInitialized()) {
    aoti_torch_zero_(tensor);
    usleep(1000);
  }
  while (true) pause();
}

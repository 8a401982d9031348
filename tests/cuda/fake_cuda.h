// A CUDA driver with one simulated stream, and the CUPTI that watches it.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

// As cuInit does, calls InitializeInjection in the library that CUDA_INJECTION64_PATH names.
void FakeInit();

void FakeLaunch(const char* name, int64_t length_ns);
// Blocks until it is done, as a copy from pageable memory does.
void FakePageableCopy(uint64_t bytes, int64_t length_ns);
void FakeSync();

// CUPTI will say that it has dropped this many more.
void FakeDrop(size_t records);
// Hands over a recorded buffer, with all its times moved.
void FakeReplay(const uint8_t* records, size_t size, int64_t shift_ns);
uint64_t FakeNow();
bool FakeSubscribed();
bool FakeTracing();
int FakeWindows();
}

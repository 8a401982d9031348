// What one recorded span costs the thread that records it, its share of getting journal pages
// included. It calls the shipped library, and must run under `stepscope run`: see bench/run.
#include <x86intrin.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "profiler/api.h"

namespace {

constexpr int kRounds = 31;
// Each round is one step, and fills two of the largest chunks. The first few must fault in fresh
// pages, and show as the most; later ones use again what the collector has saved.
constexpr int kSpansPerRound = 1 << 18;
// Lets the collector catch up between rounds, as it would beside a real job.
constexpr auto kPause = std::chrono::milliseconds(700);

template <typename Action>
double NsPerCall(Action action) {
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < kSpansPerRound; ++i) action();
  const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - began;
  return took.count() / kSpansPerRound;
}

void Print(const char* label, std::vector<double> ns) {
  std::ranges::sort(ns);
  std::printf("%-22s median %5.1f ns   least %5.1f   most %5.1f\n", label, ns[ns.size() / 2],
              ns.front(), ns.back());
}

}  // namespace

int main() {
  if (std::getenv(stepscope::journal::kFolderVariable) == nullptr) {
    std::fputs("Nothing would be recorded: run this under `stepscope run`.\n", stderr);
    return EXIT_FAILURE;
  }
  const auto name = StepscopeIntern(stepscope::SpanKind::kRange, "span", 4);
  const auto step = StepscopeIntern(stepscope::SpanKind::kStepMarker, "step", 4);
  std::vector<double> spans;
  std::vector<double> clocks;
  for (int round = 0; round < kRounds; ++round) {
    spans.push_back(NsPerCall([&] {
      StepscopeBegin(name, nullptr, 0);
      StepscopeEnd(name, nullptr, 0);
    }));
    StepscopeInstant(step, nullptr, 0);
    clocks.push_back(NsPerCall([] { asm volatile("" ::"r"(__rdtsc()), "r"(__rdtsc())); }));
    std::this_thread::sleep_for(kPause);
  }
  Print("one span", spans);
  Print("its two clock reads", clocks);
}

// Puts the wall clock 50 ms ahead, and makes the monotonic one gain 500 ppm from $DRIFTS_SINCE on.
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long drifts_since_ns;

__attribute__((constructor)) static void ReadSettings(void) {
  drifts_since_ns = atol(getenv("DRIFTS_SINCE"));
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  if (syscall(SYS_clock_gettime, clock, time) != 0) return -1;
  long ns = time->tv_sec * 1000000000 + time->tv_nsec;
  if (clock == CLOCK_REALTIME) ns += 50000000;
  if (clock == CLOCK_MONOTONIC && drifts_since_ns != 0) ns += (ns - drifts_since_ns) / 2000;
  *time = (struct timespec){ns / 1000000000, ns % 1000000000};
  return 0;
}

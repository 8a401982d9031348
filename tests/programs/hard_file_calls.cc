// File calls in the places where a wrapper could do harm. It prints what it saw of them.
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

namespace {

char buffer[4096];

void Say(const char* what, long result) {
  std::printf("%s %ld errno %d\n", what, result, errno);
  errno = EDOM;
}

// Each file has 1000 bytes, and is read whole in a way of its own.
void ReadInEachWay() {
  const iovec vector{buffer, sizeof buffer};
  Say("read", read(open("read", O_RDONLY), buffer, sizeof buffer));
  Say("preadv2", preadv2(open("preadv2", O_RDONLY), &vector, 1, -1, 0));
  Say("dup", read(fcntl(open("dup", O_RDONLY), F_DUPFD_CLOEXEC, 700), buffer, sizeof buffer));
  Say("openat", readv(openat(dirfd(opendir(".")), "./openat", O_RDONLY), &vector, 1));
  Say("fread", static_cast<long>(fread(buffer, 10, 400, fdopen(open("fread", O_RDONLY), "r"))));
  Say("fgets", fgets(buffer, sizeof buffer, fopen("fgets", "r")) != nullptr);
  std::string line;
  std::ifstream stream("ifstream");
  Say("ifstream", std::getline(stream, line).eof());
  const int copy = creat("copy", 0600);
  off_t offset = 0;
  Say("sendfile", sendfile(copy, open("sendfile", O_RDONLY), &offset, sizeof buffer));
  Say("copy_file_range",
      copy_file_range(open("copy_file_range", O_RDONLY), nullptr, copy, nullptr, sizeof buffer, 0));
  Say("stdin", read(STDIN_FILENO, buffer, sizeof buffer));
  Say("mmap", mmap(nullptr, 1000, PROT_READ, MAP_SHARED, open("mmap", O_RDONLY), 0) != MAP_FAILED);
}

void Fail() {
  struct stat status{};
  const char* volatile nowhere = static_cast<const char*>(MAP_FAILED);
  Say("missing", open("missing", O_RDONLY));
  Say("bad path", stat(nowhere, &status));
  Say("bad descriptor", read(-5, buffer, 1));
  Say("wrong way", write(open("mmap", O_RDONLY), buffer, 1));
  Say("in memory", static_cast<long>(fread(buffer, 1, 2, fmemopen(buffer + 9, 5, "r"))));
}

// The number of a closed file goes to a pipe, and a child replaces one in its parent's memory.
void ReuseDescriptors() {
  close(open("closed", O_RDONLY));
  int ends[2];
  Say("pipe", pipe(ends) + write(ends[1], "abc", 3) + read(ends[0], buffer, 9));
  const int kept = open("vfork", O_RDONLY);
  const int other = open("closed", O_RDONLY);
  // NOLINTBEGIN(clang-analyzer-*, bugprone-unsafe-functions)
  const pid_t child = vfork();
  if (child == 0) _exit(dup2(other, kept) < 0 || close(other) < 0);
  // NOLINTEND(clang-analyzer-*, bugprone-unsafe-functions)
  int status = -1;
  waitpid(child, &status, 0);
  Say("vfork", status + read(kept, buffer, sizeof buffer));
}

void Cancel() {
  static int ends[2];
  Say("pipe", pipe(ends));
  pthread_t thread{};
  const auto block = [](void*) -> void* { return read(ends[0], buffer, 1) < 0 ? buffer : nullptr; };
  pthread_create(&thread, nullptr, block, nullptr);
  pthread_cancel(thread);
  void* result = nullptr;
  pthread_join(thread, &result);
  std::printf("cancelled %d\n", result == PTHREAD_CANCELED);
}

int signalled_file;
std::atomic<int> signals;

void ReadUnderSignals() {
  signalled_file = open("signal", O_RDONLY);
  std::signal(SIGALRM, [](int) {
    char byte = 0;
    if (pread(signalled_file, &byte, 1, 0) == 1) ++signals;
  });
  itimerval often{{0, 50}, {0, 50}};
  setitimer(ITIMER_REAL, &often, nullptr);
  const int file = open("interrupted", O_RDONLY);
  long bytes = 0;
  for (long call = 0; call < 300'000; ++call) bytes += pread(file, buffer, 1, call * 7 % 1000);
  often = {};
  setitimer(ITIMER_REAL, &often, nullptr);
  std::printf("interrupted %ld\n", bytes);
  std::fprintf(stderr, "signals %d\n", signals.load());
}

}  // namespace

int main() {
  errno = EDOM;
  ReadInEachWay();
  Fail();
  ReuseDescriptors();
  Cancel();
  ReadUnderSignals();
}

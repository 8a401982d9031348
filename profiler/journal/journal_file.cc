#include "profiler/journal/journal_file.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <new>

#include "profiler/journal/clock.h"
#include "profiler/journal/disk_space.h"
#include "profiler/journal/raw_file.h"

namespace stepscope::journal {
namespace {

void ReadCommandLine(std::span<char> command) {
  size_t size = RawFile("/proc/self/cmdline", O_RDONLY).Read(command.first(command.size() - 1));
  while (size > 0 && command[size - 1] == '\0') --size;
  std::ranges::replace(command.first(size), '\0', ' ');
}

uint64_t PidNamespace() {
  struct stat status{};
  return syscall(SYS_stat, "/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

// Tells readers that no chunk will ever appear in a range that alignment skipped.
void WritePadding(const RawFile& file, uint64_t offset, uint64_t size_bytes) {
  const ChunkHeader padding{.magic = kChunkMagic, .size_bytes = static_cast<uint32_t>(size_bytes)};
  syscall(SYS_pwrite64, file.fd(), &padding, sizeof padding, offset);
}

}  // namespace

bool JournalFile::Create(const char* folder, Control& control, int32_t rank, bool is_python) {
  FileHeader self{.pid = static_cast<uint32_t>(getpid()), .is_python = is_python, .rank = rank};
  self.parent_pid = getppid();
  ReadCommandLine(self.command);
  return CreateFor(folder, control, self);
}

bool JournalFile::CreateFor(const char* folder, Control& control, const FileHeader& subject) {
  const uint32_t serial = FetchAdd(control.journal_count, 1);
  std::snprintf(path_, sizeof path_, "%s/%u%s", folder, serial, kJournalSuffix);
  const RawFile file(path_, O_RDWR | O_CREAT | O_EXCL);
  void* page = MovePage(file.MapNewRange(0, kPageBytes), header_);
  if (page == nullptr) {
    Store(control.failure_errno, errno);
    FetchAdd(control.failed_journals, 1);
    if (file.ok()) syscall(SYS_unlink, path_);
    return false;
  }
  Store(size_bytes_, kPageBytes);
  use_tsc_ = control.use_tsc;
  header_ = new (page) FileHeader(subject);
  header_->version = kFormatVersion;
  header_->serial = serial;
  header_->pid_namespace = PidNamespace();
  if (static_cast<pid_t>(subject.pid) == getpid())
    header_->address = reinterpret_cast<uintptr_t>(header_);
  header_->opened = ReadAnchor(use_tsc_);
  Store(header_->magic, kFileMagic);
  return true;
}

void JournalFile::Close() {
  if (header_ != nullptr) BlankPage(header_);
}

ChunkHeader* JournalFile::NewChunk(size_t size_bytes) {
  const RawFile file(path_, O_RDWR);
  auto* chunk = static_cast<ChunkHeader*>(file.ok() ? MapUnusedRange(file, size_bytes) : nullptr);
  if (chunk == nullptr) {
    Store(header_->loss_errno, errno);
    return nullptr;
  }
  chunk->size_bytes = size_bytes;
  chunk->tid = gettid();
  chunk->opened = ReadAnchor(use_tsc_);
  prctl(PR_GET_NAME, chunk->thread_name);
  chunk->sequence = FetchAdd(header_->chunk_count, 1);
  Store(chunk->magic, kChunkMagic);
  return chunk;
}

void* JournalFile::MapUnusedRange(const RawFile& file, size_t size_bytes) {
  const bool is_largest = size_bytes == kMaxChunkBytes;
  for (uint64_t& spare : header_->spare_chunks) {
    if (const uint64_t offset = is_largest ? std::atomic_ref(spare).exchange(0) : 0) {
      return file.MapNewRange(static_cast<off_t>(offset), size_bytes);
    }
  }
  uint64_t end = Load(size_bytes_);
  // Asking first keeps a full disk from leaving a hole for each attempt.
  errno = CheckRoom(file.fd(), size_bytes, end + size_bytes);
  if (errno != 0) return nullptr;
  const uint64_t alignment = is_largest ? kMaxChunkBytes : kPageBytes;  // For a huge page.
  uint64_t offset = 0;
  do {
    offset = (end + alignment - 1) / alignment * alignment;
  } while (!std::atomic_ref(size_bytes_).compare_exchange_weak(end, offset + size_bytes));
  void* range = file.MapNewRange(static_cast<off_t>(offset), size_bytes);
  if (range != nullptr && offset > end) WritePadding(file, end, offset - end);
  return range;
}

}  // namespace stepscope::journal

#include "convert/journal/release_chunk.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "profiler/journal/format.h"

namespace stepscope {
namespace {

// Populated at once, so that a full copy-on-write disk is an error here rather than a signal later.
template <typename T>
auto MapForWriting(const Descriptor& file, uint64_t offset, size_t size) {
  const auto unmap = [size](T* address) { munmap(address, size); };
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                       static_cast<off_t>(offset));
  std::unique_ptr<T, decltype(unmap)> mapping(
      address != MAP_FAILED ? static_cast<T*>(address) : nullptr, unmap);
  if (mapping != nullptr && madvise(address, size, MADV_POPULATE_WRITE) != 0) mapping.reset();
  return mapping;
}

bool OfferAsSpare(const Descriptor& file, uint64_t offset) {
  const auto header = MapForWriting<journal::FileHeader>(file, 0, journal::kPageBytes);
  if (header == nullptr) return false;
  // The writer only ever empties a slot, so one that is empty stays so.
  uint64_t* slot = std::ranges::find_if(
      header->spare_chunks, [](const uint64_t& spare) { return journal::Load(spare) == 0; });
  if (slot == std::end(header->spare_chunks)) return false;
  const auto chunk = MapForWriting<journal::ChunkHeader>(file, offset, journal::kMaxChunkBytes);
  if (chunk == nullptr) return false;
  // The header goes last, so that if we are killed, what remains is still a chunk.
  std::memset(chunk.get() + 1, 0, journal::kMaxChunkBytes - sizeof *chunk);
  journal::Store(chunk->magic, 0);
  *chunk = {};
  journal::Store(*slot, offset);
  return true;
}

}  // namespace

Released ReleaseChunk(const Path& journal_path, uint64_t offset, uint64_t size, Disposal disposal) {
  if (disposal == Disposal::kLeave) return Released::kForGood;
  const Descriptor file(journal_path, O_RDWR);
  if (disposal == Disposal::kReuse && size == journal::kMaxChunkBytes && OfferAsSpare(file, offset))
    return Released::kForReuse;
  // Where the file system cannot do this, the space comes back when the journal is deleted.
  fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
  return Released::kForGood;
}

}  // namespace stepscope

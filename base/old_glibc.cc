// The static C++ runtime and libevent call functions that are newer than glibc 2.34. The linker
// sends those calls here, so that the program still runs there.
#include <dlfcn.h>
#include <link.h>
#include <sys/random.h>

#include <cstdint>
#include <cstdlib>
#include <span>

namespace {

struct Search {
  uintptr_t address;
  dl_find_object* result;
};

int FindUnwindTable(dl_phdr_info* object, size_t /*size*/, void* data) {
  const auto& search = *static_cast<Search*>(data);
  bool holds_address = false;
  uintptr_t table = 0;
  for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    holds_address |= segment.p_type == PT_LOAD && search.address - start < segment.p_memsz;
    if (segment.p_type == PT_GNU_EH_FRAME) table = start;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (holds_address) search.result->dlfo_eh_frame = reinterpret_cast<void*>(table);
  return holds_address ? 1 : 0;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __wrap_arc4random_buf(void* bytes, size_t size) {
  if (getrandom(bytes, size, 0) != static_cast<ssize_t>(size)) std::abort();
}

extern "C" uint32_t __wrap_arc4random() {
  uint32_t value = 0;
  __wrap_arc4random_buf(&value, sizeof value);
  return value;
}

// The unwinder reads only the table's address from the result.
extern "C" int __wrap__dl_find_object(void* address, dl_find_object* result) {
  *result = {};
  Search search{reinterpret_cast<uintptr_t>(address), result};
  return dl_iterate_phdr(FindUnwindTable, &search) != 0 ? 0 : -1;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

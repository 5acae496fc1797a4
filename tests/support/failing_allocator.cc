#include "tests/support/failing_allocator.h"

#include <link.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <new>

namespace keel::testing_support {
namespace {

std::atomic<uintptr_t> code_start{0};
std::atomic<uintptr_t> code_size{0};
std::atomic<int64_t> countdown{-1};

int find_code(dl_phdr_info* library, size_t, void* name) {
  if (!std::strstr(library->dlpi_name, static_cast<const char*>(name))) return 0;
  for (int index = 0; index < library->dlpi_phnum; ++index) {
    const auto& segment = library->dlpi_phdr[index];
    if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
    code_start = library->dlpi_addr + segment.p_vaddr;
    code_size = segment.p_memsz;
  }
  return 1;
}

void* allocate(size_t size, size_t alignment, const void* caller) {
  const bool counts = reinterpret_cast<uintptr_t>(caller) - code_start < code_size;
  void* memory = nullptr;
  if ((counts && countdown > 0 && countdown.fetch_sub(1) == 1) ||
      posix_memalign(&memory, alignment, size) != 0)
    throw std::bad_alloc();
  return memory;
}

}  // namespace

void fail_allocation_in(const char* name, int64_t count) {
  dl_iterate_phdr(find_code, const_cast<char*>(name));
  countdown = count;
}

bool stop_failing_allocations() { return countdown.exchange(-1) <= 0; }

}  // namespace keel::testing_support

void* operator new(size_t size) {
  return keel::testing_support::allocate(size, alignof(std::max_align_t),
                                         __builtin_return_address(0));
}
void* operator new(size_t size, std::align_val_t alignment) {
  return keel::testing_support::allocate(size, static_cast<size_t>(alignment),
                                         __builtin_return_address(0));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }

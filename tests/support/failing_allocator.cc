#include "tests/support/failing_allocator.h"

#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory_resource>
#include <mutex>
#include <new>
#include <unordered_set>

namespace keel::testing_support {
namespace {

std::atomic<uintptr_t> code_start{0};
std::atomic<uintptr_t> code_size{0};
std::atomic<int64_t> countdown{-1};
std::atomic<bool> lasts{false};

// Takes its own memory from malloc, so that it does not count itself.
struct Live final : std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t) override { return std::malloc(size); }
  void do_deallocate(void* memory, size_t, size_t) override { std::free(memory); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::mutex mutex;  // Guards `blocks`.
  std::pmr::unordered_set<void*> blocks{std::pmr::polymorphic_allocator<void*>(this)};
};

std::atomic<Live*> live{nullptr};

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
  int64_t left = counts ? countdown.load() : -1;
  while (left > 0 && !countdown.compare_exchange_weak(left, left - 1)) {
  }
  void* memory = nullptr;
  alignment = std::max(alignment, sizeof(void*));  // The least that posix_memalign takes.
  if (left == 1 || (left == 0 && lasts) || posix_memalign(&memory, alignment, size) != 0)
    throw std::bad_alloc();
  if (Live* counted = counts ? live.load() : nullptr) {
    const std::lock_guard lock(counted->mutex);
    counted->blocks.insert(memory);
  }
  return memory;
}

void release(void* memory) noexcept {
  if (Live* counted = live) {
    const std::lock_guard lock(counted->mutex);
    counted->blocks.erase(memory);
  }
  std::free(memory);
}

}  // namespace

void fail_allocation_in(const char* name, int64_t count, bool lasting) {
  dl_iterate_phdr(find_code, const_cast<char*>(name));
  lasts = lasting;
  countdown = count;
}

bool stop_failing_allocations() { return countdown.exchange(-1) == 0; }

void count_allocations_in(const char* name) {
  dl_iterate_phdr(find_code, const_cast<char*>(name));
  if (!live) live = new Live;
}

size_t live_allocations() {
  const std::lock_guard lock(live.load()->mutex);
  return live.load()->blocks.size();
}

}  // namespace keel::testing_support

void* operator new(size_t size) {
  return keel::testing_support::allocate(size, alignof(std::max_align_t),
                                         __builtin_return_address(0));
}
void* operator new(size_t size, std::align_val_t alignment) {
  return keel::testing_support::allocate(size, static_cast<size_t>(alignment),
                                         __builtin_return_address(0));
}
void operator delete(void* memory) noexcept { keel::testing_support::release(memory); }
void operator delete(void* memory, size_t) noexcept { keel::testing_support::release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept {
  keel::testing_support::release(memory);
}
void operator delete(void* memory, size_t, std::align_val_t) noexcept {
  keel::testing_support::release(memory);
}

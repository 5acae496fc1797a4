#include "drivers/support/held_addresses.h"

#include <sys/mman.h>

#include <utility>

#include "base/loaded_library.h"

namespace keel::driver {
namespace {

thread_local HeldAddresses* innermost = nullptr;

}  // namespace

void HeldAddresses::watch(std::string_view name) {
  base::LoadedLibrary::for_each([&](const base::LoadedLibrary& library) {
    if (!library.file_name().starts_with(name)) return;
    const int maps = library.redirect("mmap", reinterpret_cast<void*>(map)) +
                     library.redirect("mmap64", reinterpret_cast<void*>(map));
    if (maps > 0) library.redirect("munmap", reinterpret_cast<void*>(unmap));
  });
}

HeldAddresses::HeldAddresses() : outer_(std::exchange(innermost, this)) {}

HeldAddresses::~HeldAddresses() {
  release();
  innermost = outer_;
}

void HeldAddresses::release() {
  if (const Range range = std::exchange(held_, {}); range.size > 0) munmap(range.start, range.size);
}

int HeldAddresses::unmap(void* start, size_t size) {
  constexpr int kReserve = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  if (!innermost) return munmap(start, size);
  innermost->release();
  if (mmap(start, size, PROT_NONE, kReserve, -1, 0) == MAP_FAILED) return munmap(start, size);
  innermost->held_ = {start, size};
  return 0;
}

void* HeldAddresses::map(void* start, size_t size, int access, int flags, int file, off_t offset) {
  if (innermost) {
    Range& held = innermost->held_;
    if ((flags & MAP_FIXED) && start == held.start && size >= held.size) held = {};
    innermost->release();
  }
  return mmap(start, size, access, flags, file, offset);
}

}  // namespace keel::driver

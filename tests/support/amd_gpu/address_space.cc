#include "tests/support/amd_gpu/address_space.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "tests/support/amd_gpu/report.h"

namespace keel::amd_gpu {
namespace {

constexpr uint64_t kPoisonFileSize = 4 << 20;

uint64_t whole_pages(uint64_t size) { return (size + kPageSize - 1) & -kPageSize; }

bool is_mapped(uint64_t page, uint64_t size) {
  return msync(reinterpret_cast<void*>(page), size, MS_ASYNC) == 0;
}

// Addresses that nobody can touch. One more page follows, so that an overrun faults. As in the
// real library, a range that can hold a huge page is aligned to one.
std::byte* reserve(uint64_t size) {
  constexpr uint64_t kHugePage = 2 << 20;
  const uint64_t slack = size >= kHugePage ? kHugePage : 0;
  void* mapped = mmap(nullptr, size + kPageSize + slack, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapped);
  if (slack == 0) return start;
  const uint64_t before = -reinterpret_cast<uint64_t>(start) % kHugePage;
  munmap(start, before);
  munmap(start + before + size + kPageSize, slack - before);
  return start + before;
}

void unreserve(void* start, uint64_t size) { munmap(start, size + kPageSize); }

// Copy-on-write views of one file make poison free until a page is used.
bool poison(std::byte* start, uint64_t size) {
  static const int file = [] {
    const std::vector<uint32_t> words(kPoisonFileSize / sizeof kPoison, kPoison);
    const int created = memfd_create("poison", MFD_CLOEXEC);
    if (write(created, words.data(), kPoisonFileSize) != kPoisonFileSize) {
      report("could not make the file that backs new memory");
    }
    return created;
  }();
  for (uint64_t offset = 0; offset < size; offset += kPoisonFileSize) {
    if (mmap(start + offset, std::min(kPoisonFileSize, size - offset), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) == MAP_FAILED) {
      return false;
    }
  }
  return true;
}

std::byte* map_poison(uint64_t size) {
  std::byte* start = reserve(size);
  if (!start || poison(start, size)) return start;
  unreserve(start, size);
  return nullptr;
}

}  // namespace

Allocation* AddressSpace::allocate(Allocation allocation) {
  allocation.size = whole_pages(allocation.size);
  allocation.backing = map_poison(allocation.size);
  if (!allocation.backing) return nullptr;
  std::byte* start = allocation.host_access ? allocation.backing : reserve(allocation.size);
  if (!start) {
    unreserve(allocation.backing, allocation.size);
    return nullptr;
  }
  allocation.address = reinterpret_cast<uint64_t>(start);
  forget_shared(allocation.address, allocation.size + kPageSize);
  return &(allocations_[allocation.address] = allocation);
}

Allocation* AddressSpace::lock(std::byte* start, uint64_t size, Allocation allocation) {
  if (const auto same = locks_.find({start, size}); same != locks_.end()) {
    ++same->second->registrations;
    return same->second;
  }
  const uint64_t offset = reinterpret_cast<uint64_t>(start) % kPageSize;
  allocation.backing = start - offset;
  allocation.size = whole_pages(offset + size);
  // Like pinning, this fails where a page is not mapped.
  if (!is_mapped(reinterpret_cast<uint64_t>(allocation.backing), allocation.size)) return nullptr;
  allocation.address = reinterpret_cast<uint64_t>(reserve(allocation.size));
  if (!allocation.address) return nullptr;
  allocation.locked_start = start;
  allocation.locked_size = size;
  allocation.registrations = 1;
  return locks_[{start, size}] = &(allocations_[allocation.address] = allocation);
}

void AddressSpace::free(const Allocation& allocation) {
  const uint64_t address = allocation.address;
  unreserve(reinterpret_cast<void*>(address), allocation.size);
  if (!allocation.host_access && !allocation.locked_start)
    unreserve(allocation.backing, allocation.size);
  locks_.erase({allocation.locked_start, allocation.locked_size});
  allocations_.erase(address);
}

void AddressSpace::expose(std::span<std::byte> bytes) {
  const auto address = reinterpret_cast<uint64_t>(bytes.data());
  allocations_[address] = {.size = bytes.size(),
                           .fine_grained = true,
                           .uncached = true,
                           .address = address,
                           .backing = bytes.data(),
                           .mapped_nodes = ~0u};
}

uint64_t AddressSpace::add_reservation(uint64_t size) {
  std::byte* backing = reserve(size);
  if (!backing) return 0;
  const auto address = reinterpret_cast<uint64_t>(reserve(size));
  if (!address) {
    unreserve(backing, size);
    return 0;
  }
  forget_shared(address, size + kPageSize);
  reservations_[address] = {size, backing};
  return address;
}

bool AddressSpace::remove_reservation(uint64_t address) {
  const auto removed = reservations_.extract(address);
  if (!removed) return false;
  unreserve(reinterpret_cast<void*>(address), removed.mapped().size);
  unreserve(removed.mapped().backing, removed.mapped().size);
  return true;
}

bool AddressSpace::map(Allocation mapping) {
  const auto next = reservations_.upper_bound(mapping.address);
  if (next == reservations_.begin()) return false;
  const auto& [start, reservation] = *std::prev(next);
  const uint64_t end = mapping.address + mapping.size;
  if (end > start + reservation.size || holder(mapping.address, 1) ||
      allocations_.lower_bound(mapping.address) != allocations_.lower_bound(end)) {
    return false;
  }
  mapping.kind = Allocation::Kind::kMapped;
  mapping.backing = reservation.backing + (mapping.address - start);
  if (!poison(mapping.backing, mapping.size)) return false;
  allocations_[mapping.address] = mapping;
  return true;
}

bool AddressSpace::unmap(uint64_t address, uint64_t size) {
  const Allocation* mapping = holder(address, size);
  if (!mapping || mapping->kind != Allocation::Kind::kMapped || mapping->size != size) return false;
  madvise(mapping->backing, size, MADV_DONTNEED);
  allocations_.erase(address);
  return true;
}

Allocation AddressSpace::join_mappings(Allocation first, uint64_t address, uint64_t size) {
  while (!first.contains(address, size)) {
    const Allocation* next = holder(first.address + first.size, 1);
    if (!next) throw MemoryFault{first.address + first.size};
    first.size += next->size;
    first.mapped_nodes &= next->mapped_nodes;
  }
  return first;
}

void AddressSpace::split_shared(uint64_t address) {
  const auto next = shared_.lower_bound(address);
  if (next == shared_.begin() || std::prev(next)->second.end <= address) return;
  SharedPages& before = std::prev(next)->second;
  shared_.emplace(address, before);
  before.end = address;
}

void AddressSpace::forget_shared(uint64_t address, uint64_t size) {
  split_shared(address);
  split_shared(address + size);
  shared_.erase(shared_.lower_bound(address), shared_.lower_bound(address + size));
}

bool AddressSpace::share(const void* start, uint64_t size,
                         const std::function<void(SharedPages&)>& change) {
  const uint64_t first = reinterpret_cast<uint64_t>(start) & -kPageSize;
  const uint64_t end = whole_pages(reinterpret_cast<uint64_t>(start) + size);
  if (!is_mapped(first, end - first)) return false;
  split_shared(first);
  split_shared(end);
  for (uint64_t at = first; at < end;) {
    const auto next = shared_.upper_bound(at);
    const uint64_t gap_end = next == shared_.end() ? end : std::min(end, next->first);
    SharedPages& pages = shared_.try_emplace(at, SharedPages{gap_end}).first->second;
    change(pages);
    at = pages.end;
  }
  return true;
}

std::optional<Allocation> AddressSpace::shared(uint64_t address, uint64_t size) const {
  auto range = shared_.upper_bound(address);
  if (range == shared_.begin()) return std::nullopt;
  --range;
  if (range->second.end <= address) return std::nullopt;
  Allocation whole{.fine_grained = true, .address = range->first, .mapped_nodes = ~0u};
  for (; !whole.contains(address, size); ++range) {
    if (range == shared_.end() || range->first != whole.address + whole.size) return std::nullopt;
    whole.size = range->second.end - whole.address;
    whole.fine_grained &= range->second.fine_grained;
    whole.mapped_nodes &= range->second.mapped_nodes;
  }
  if (!is_mapped(address & -kPageSize, address % kPageSize + size)) return std::nullopt;
  whole.backing = reinterpret_cast<std::byte*>(whole.address);
  return whole;
}

Allocation* AddressSpace::holder(uint64_t address, uint64_t size) {
  auto next = allocations_.upper_bound(address);
  if (next == allocations_.begin()) return nullptr;
  Allocation& candidate = std::prev(next)->second;
  return candidate.contains(address, size) ? &candidate : nullptr;
}

Allocation* AddressSpace::find(const void* pointer, uint64_t size) {
  const auto lock = locks_.lower_bound({pointer, size});
  if (lock != locks_.end() && lock->first.first == pointer) return lock->second;
  if (Allocation* allocation = holder(reinterpret_cast<uint64_t>(pointer), 1)) return allocation;
  for (const auto& [range, allocation] : locks_) {
    if (pointer >= range.first && pointer < allocation->locked_start + range.second) {
      return allocation;
    }
  }
  return nullptr;
}

size_t AddressSpace::locks_at(const void* pointer) const {
  return std::distance(locks_.lower_bound({pointer, 0}), locks_.upper_bound({pointer, UINT64_MAX}));
}

uint64_t AddressSpace::device_bytes(uint32_t node) const {
  uint64_t bytes = 0;
  for (const auto& [address, allocation] : allocations_) {
    if (allocation.kind == Allocation::Kind::kDevice && allocation.node == node) {
      bytes += allocation.size;
    }
  }
  return bytes;
}

Allocation AddressSpace::resolve(uint32_t node, uint64_t address, uint64_t size) {
  const Allocation* held = holder(address, 1);
  std::optional<Allocation> allocation;
  if (held && held->kind == Allocation::Kind::kMapped) {
    allocation = join_mappings(*held, address, size);
  } else {
    allocation = held && held->contains(address, size) ? *held : shared(address, size);
  }
  if (!allocation) throw MemoryFault{address};
  if (!(allocation->mapped_nodes >> node & 1)) {
    report("forbidden access: GPU node ", node, " touched ", base::hex(address),
           ", in memory of node ", allocation->node,
           " that hsa_amd_agents_allow_access has not opened to it");
  }
  return *allocation;
}

}  // namespace keel::amd_gpu

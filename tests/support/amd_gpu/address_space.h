// The virtual memory that the simulated GPUs share with the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>

namespace keel::amd_gpu {

// Every word of new memory. As a float it is a NaN, and as half of a pointer it faults.
inline constexpr uint32_t kPoison = 0xffbadbad;
inline constexpr uint64_t kPageSize = 4096;

// Node 0 is the CPU, and the GPUs follow.
inline constexpr uint32_t kHostNode = 0;
inline constexpr uint32_t kMostNodes = 9;

struct Allocation {
  // kMapped is device memory at a second address, inside a reservation.
  enum class Kind { kHost, kDevice, kScratch, kLocked, kMapped };

  bool contains(uint64_t at, uint64_t bytes) const {
    return at - address < size && bytes <= size - (at - address);
  }
  bool on_host() const { return kind == Kind::kHost || kind == Kind::kLocked; }

  Kind kind = Kind::kHost;
  uint32_t node = kHostNode;
  uint64_t size = 0;  // Whole pages.
  bool fine_grained = false;
  bool uncached = false;  // ROCr's kernarg pool.
  bool executable = false;
  bool host_access = false;  // Whether the host can use `address`.
  uint32_t flags = 0;        // The HsaMemFlags that it was made with.
  uint64_t address = 0;      // For GPUs.
  std::byte* backing = nullptr;
  uint32_t mapped_nodes = 0;  // A bit for each node.
  void* user_data = nullptr;
  // Kind::kLocked: the range as it was given, and how often it is registered.
  std::byte* locked_start = nullptr;
  uint64_t locked_size = 0;
  uint32_t registrations = 0;
};

// The host's own pages, as the kernel driver's SVM interface opens them to GPUs. They keep their
// address, and the thunk has no record of them.
struct SharedPages {
  uint64_t end = 0;
  uint32_t mapped_nodes = 0;
  bool fine_grained = true;
};

class AddressSpace {
 public:
  // Gives `allocation` an address and poisoned memory. Null if the host has none left.
  Allocation* allocate(Allocation allocation);
  // Gives the pages of a host range a second address, for GPUs.
  Allocation* lock(std::byte* start, uint64_t size, Allocation allocation);
  void free(const Allocation& allocation);
  // Opens memory of the simulator's own to every GPU.
  void expose(std::span<std::byte> bytes);

  // Takes addresses with no memory behind them. 0 if the host has none left.
  uint64_t add_reservation(uint64_t size);
  // False unless a reservation starts there.
  bool remove_reservation(uint64_t address);
  // Puts poisoned memory at `mapping.address`. False unless that range is reserved and empty.
  bool map(Allocation mapping);
  // False unless exactly that range is one mapping.
  bool unmap(uint64_t address, uint64_t size);

  // Applies `change` to the pages around a range. False unless the host has them all mapped.
  bool share(const void* start, uint64_t size, const std::function<void(SharedPages&)>& change);
  // What holds for all of the shared pages in a range. Empty if any of its pages is not shared.
  std::optional<Allocation> shared(uint64_t address, uint64_t size) const;

  // By GPU address, or else by locked host address. `size` is zero where the caller gave none.
  Allocation* find(const void* pointer, uint64_t size = 0);
  // How many locked ranges start at `pointer`.
  size_t locks_at(const void* pointer) const;
  size_t lock_count() const { return locks_.size(); }
  uint64_t device_bytes(uint32_t node) const;

  // The allocation that lets `node` access a range. Throws MemoryFault if there is none.
  Allocation resolve(uint32_t node, uint64_t address, uint64_t size);
  // The allocation that holds a range, whoever may access it, or null.
  Allocation* holder(uint64_t address, uint64_t size);

  template <typename T = std::byte>
  T* translate(uint32_t node, uint64_t address, uint64_t size = sizeof(T)) {
    const Allocation allocation = resolve(node, address, size);
    return reinterpret_cast<T*>(allocation.backing + (address - allocation.address));
  }

 private:
  // Its mappings have their memory at the same offsets in `backing`, so an access can span them.
  struct Reservation {
    uint64_t size = 0;
    std::byte* backing = nullptr;
  };

  // The mappings that a range spans, as one. Throws MemoryFault at a gap.
  Allocation join_mappings(Allocation first, uint64_t address, uint64_t size);
  // Makes `address` the start of a range of shared pages, if it is inside one.
  void split_shared(uint64_t address);
  void forget_shared(uint64_t address, uint64_t size);

  std::map<uint64_t, SharedPages> shared_;  // By start. Some may have been unmapped since.
  std::map<uint64_t, Allocation> allocations_;
  std::map<uint64_t, Reservation> reservations_;
  std::map<std::pair<const void*, uint64_t>, Allocation*> locks_;  // By start and size.
};

}  // namespace keel::amd_gpu

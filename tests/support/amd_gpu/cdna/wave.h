// The state of one wavefront, and the memory that it can reach.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <span>

#include "tests/support/amd_gpu/address_space.h"
#include "tests/support/amd_gpu/footprint.h"

namespace keel::amd_gpu::cdna {

inline constexpr uint32_t kLanes = 64;
using Lanes = std::array<uint32_t, kLanes>;

// Scalar registers with a role.
inline constexpr uint32_t kFlatScratch = 102;
inline constexpr uint32_t kVcc = 106;
inline constexpr uint32_t kM0 = 124;
inline constexpr uint32_t kExec = 126;

// The accumulation registers follow the ordinary vector registers.
inline constexpr uint32_t kFirstAccumulator = 256;

enum class Access { kLoad, kStore, kAtomic };

// A GPU's view of the address space, which keeps account of what one dispatch touches.
class GlobalMemory {
 public:
  GlobalMemory(AddressSpace& space, uint32_t node) : space_(space), node_(node) {}

  // `coherent`: the instruction passes the caches by.
  std::byte* access(uint64_t address, uint32_t size, Access access, bool coherent) {
    std::byte* bytes = untracked(address, size);
    // The host recycles kernel arguments, which have their own checks.
    if (access == Access::kLoad && address - arguments_ < argument_bytes_) return bytes;
    if (last_.fine_grained && is_synchronised(access, coherent)) return bytes;
    footprint.writes_host |= last_.on_host() && !last_.uncached && access != Access::kLoad;
    if (last_.on_host() && !last_.fine_grained && access != Access::kStore) {
      footprint.cached_host_reads.add(bytes, size);
    }
    if (access == Access::kAtomic) footprint.atomics.add(bytes, size);
    if (access == Access::kStore) footprint.writes.add(bytes, size);
    if (access == Access::kLoad && !last_.uncached) footprint.reads.add(bytes, size);
    return bytes;
  }

  void set_arguments(uint64_t address, uint64_t size) {
    arguments_ = address;
    argument_bytes_ = size;
  }

  std::byte* untracked(uint64_t address, uint32_t size) {
    if (!last_.contains(address, size)) last_ = space_.resolve(node_, address, size);
    return last_.backing + (address - last_.address);
  }

  // Needed whenever the host may have changed the address space.
  void forget_translation() { last_.size = 0; }

  Footprint footprint;

 private:
  // This is how a running kernel talks to the host, with no help from packets. Its plain accesses
  // count as such too, where it has used an atomic operation on the same allocation.
  bool is_synchronised(Access access, bool coherent) {
    if (access == Access::kAtomic) synchronised_.insert(last_.address);
    return coherent || synchronised_.contains(last_.address);
  }

  AddressSpace& space_;
  const uint32_t node_;
  Allocation last_;
  uint64_t arguments_ = 0;
  uint64_t argument_bytes_ = 0;
  std::set<uint64_t> synchronised_;
};

// The barrier of the global wave sync unit (GWS), which only the cooperative queue has.
struct GridBarrier {
  std::optional<uint32_t> missing;  // The waves still to come, less one. Empty until it is set up.
  uint64_t openings = 0;
};

struct Wave {
  enum class State { kRunning, kSleeping, kAtBarrier, kAtGridBarrier, kEnded };

  uint64_t pair(uint32_t index) const {
    return scalars[index] | uint64_t{scalars[index + 1]} << 32;
  }
  uint64_t exec() const { return pair(kExec); }

  void set_scalar(uint32_t index, uint32_t value, bool poisoned = false) {
    scalars[index] = value;
    poisoned_scalars[index] = poisoned;
  }
  void set_pair(uint32_t index, uint64_t value) {
    set_scalar(index, value);
    set_scalar(index + 1, value >> 32);
  }

  uint64_t program_counter = 0;  // Of the next instruction.
  State state = State::kRunning;
  bool scc = false;
  bool indexing = false;  // Whether M0 is added to vector register numbers.

  GridBarrier* grid_barrier = nullptr;
  uint64_t openings_seen = 0;  // When it came to that barrier.

  GlobalMemory* global = nullptr;
  std::span<std::byte> local;
  uint64_t scratch_address = 0;
  uint64_t scratch_size = 0;

  // A register is poisoned while it holds a word that was loaded from memory that nobody wrote.
  // It may be moved and stored, but not computed with. The spare registers take the tails of
  // ranges that start at the last real one.
  std::array<uint32_t, 128 + 16> scalars;
  std::array<bool, 128 + 16> poisoned_scalars;
  std::array<uint64_t, 512 + 4> poisoned_lanes;
  std::array<Lanes, 512 + 4> vectors;
};

// Calls `function(lane)` for each set bit.
void for_each_lane(uint64_t mask, auto function) {
  for (; mask != 0; mask &= mask - 1) function(static_cast<uint32_t>(__builtin_ctzll(mask)));
}

}  // namespace keel::amd_gpu::cdna

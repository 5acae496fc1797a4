// The host data path (HDP), through which the host's writes reach device memory. They may linger
// there until the host writes to the flush register, and a kernel would then read old arguments.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace keel::amd_gpu {

// The register is plain memory, so a flush is not seen when it happens. Instead it stays set until
// a batch ends. The memory that the batch's arguments were in is copied then, and whatever differs
// from that copy later needs another flush.
class HostPath {
 public:
  uint64_t registers() { return reinterpret_cast<uint64_t>(registers_.data()); }

  // Whether arguments that a packet was just submitted with have been flushed.
  bool has_delivered(uint64_t address, std::span<const std::byte> arguments) const;
  // A batch has ended whose arguments were in `memory`, which GPUs see at `address`.
  void end_batch(uint64_t address, std::span<const std::byte> memory);

 private:
  std::array<uint32_t, 2> registers_ = {};  // The first flushes memory.
  uint64_t copy_address_ = 0;               // 0 until there has been a flush.
  std::vector<std::byte> copy_;
};

}  // namespace keel::amd_gpu

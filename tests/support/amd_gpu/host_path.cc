#include "tests/support/amd_gpu/host_path.h"

#include <cstring>

namespace keel::amd_gpu {

bool HostPath::has_delivered(uint64_t address, std::span<const std::byte> arguments) const {
  if (__atomic_load_n(registers_.data(), __ATOMIC_SEQ_CST) != 0) return true;
  const uint64_t offset = address - copy_address_;
  // Elsewhere, they may have been written before the last flush.
  if (offset >= copy_.size() || arguments.size() > copy_.size() - offset) return copy_address_ != 0;
  return std::memcmp(&copy_[offset], arguments.data(), arguments.size()) == 0;
}

void HostPath::end_batch(uint64_t address, std::span<const std::byte> memory) {
  if (__atomic_exchange_n(registers_.data(), 0, __ATOMIC_SEQ_CST) == 0) return;
  copy_address_ = address;
  copy_.assign(memory.begin(), memory.end());
}

}  // namespace keel::amd_gpu

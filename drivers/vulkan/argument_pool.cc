#include "drivers/vulkan/argument_pool.h"

#include <algorithm>

#include "drivers/vulkan/memory.h"

namespace keel::vulkan {
namespace {

constexpr size_t kSlotsInBlock = 256;
constexpr size_t kKeptBlocks = 4;  // Enough for all the launches that one queue has under way.

}  // namespace

ArgumentPool::ArgumentPool(const Device& device) : device_(device) {}

ArgumentPool::~ArgumentPool() = default;

// Every workgroup reads the arguments, so they are best kept on the device. But little of its
// memory may be open to the host, and other programs may have used that up.
void ArgumentPool::grow() {
  const auto allocate = [&](bool on_device) {
    return std::make_unique<Memory>(device_, KEEL_MEMORY_PINNED, kSlotsInBlock * kMostArgumentBytes,
                                    Origin{.prefers_device = on_device});
  };
  const size_t first = blocks_.size() * kSlotsInBlock;
  try {
    blocks_.push_back({allocate(true)});
  } catch (const base::Failure& failure) {
    if (failure.status() != KEEL_ERROR_OUT_OF_MEMORY) throw;
    blocks_.push_back({allocate(false)});
  }
  for (size_t slot = 0; slot < kSlotsInBlock; ++slot) free_.insert(free_.end(), first + slot);
}

ArgumentPool::Slot ArgumentPool::take(std::span<const uint8_t> arguments) {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) grow();
  const size_t number = free_.extract(free_.begin()).value();
  Block& block = blocks_[number / kSlotsInBlock];
  ++block.taken;
  const size_t offset = number % kSlotsInBlock * kMostArgumentBytes;
  std::ranges::copy(arguments, static_cast<uint8_t*>(block.memory->info.host_pointer) + offset);
  // Some devices check the range of a uniform buffer in units of 16 bytes, so it is the whole slot.
  return {number, {block.memory->buffer(), offset, kMostArgumentBytes}};
}

void ArgumentPool::give_back(std::span<const size_t> slots) {
  const std::lock_guard lock(mutex_);
  for (const size_t number : slots) {
    --blocks_[number / kSlotsInBlock].taken;
    free_.insert(number);
  }
  while (blocks_.size() > kKeptBlocks && blocks_.back().taken == 0) blocks_.pop_back();
  free_.erase(free_.lower_bound(blocks_.size() * kSlotsInBlock), free_.end());
}

}  // namespace keel::vulkan

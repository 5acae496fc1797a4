#include "runtime/memory/guarded.h"

#include <algorithm>

#include "runtime/memory/device_memory.h"

namespace keel::runtime {
namespace {

constexpr uint64_t kGuardBytes = 256;
constexpr uint8_t kGuard = 0xa5;
constexpr Extent kGuardExtent = {kGuardBytes, 1, 1};

class Guarded final : public Reaped<Allocation> {
 public:
  Guarded(Ref<Allocation> whole, uint64_t size)
      : Reaped(whole->physical->reaper, whole->physical, whole->kind),
        whole_(std::move(whole)),
        size_(size) {
    memory = whole_->memory;
    native = whole_->native;
    offset = whole_->offset + kGuardBytes;
    address = whole_->address ? whole_->address + kGuardBytes : 0;
    host = whole_->host ? whole_->host + kGuardBytes : nullptr;
    const Staging::Lease lane = DeviceMemory::of(*physical).staging.lease(true);
    for (const int side : {0, 1}) {
      std::fill_n(lane->wait_for_slot(side, kGuardExtent).bytes, kGuardBytes, kGuard);
      lane->start_upload(side, guard(side), kGuardExtent);
    }
    lane->wait_for_slot(1, kGuardExtent);
  }

  const HandleHeader* owner = nullptr;

 private:
  ~Guarded() override {
    try {
      const Staging::Lease lane = DeviceMemory::of(*physical).staging.lease(true);
      for (const int side : {0, 1}) {
        lane->start_download(side, guard(side), kGuardExtent);
        const uint8_t* bytes = lane->wait_for_slot(side, kGuardExtent).bytes;
        const int64_t at =
            std::find_if(bytes, bytes + kGuardBytes, [](uint8_t byte) { return byte != kGuard; }) -
            bytes;
        if (at == kGuardBytes || !owner) continue;
        debug::report(
            base::concat(debug::describe(*owner), " on ", physical->id, " has ", size_,
                         " bytes, and something wrote to byte ",
                         side == 0 ? at - int64_t{kGuardBytes} : at + static_cast<int64_t>(size_)));
      }
    } catch (const std::exception&) {
      return;  // A device that is lost cannot be read.
    }
  }

  void note_released() override { whole_->note_released(); }

  keel_driver_region_t guard(int side) const {
    return tight_region(memory, side == 0 ? offset - kGuardBytes : offset + size_, kGuardExtent);
  }

  const Ref<Allocation> whole_;
  const uint64_t size_;
};

}  // namespace

// The buffer starts after the first guard, so the driver must support offsets into an allocation.
bool can_be_guarded(const PhysicalDevice& physical, uint64_t size) {
  return size > 0 && physical.has(KEEL_DRIVER_SUBALLOCATION) &&
         base::saturating_add(size, 2 * kGuardBytes) <= physical.info.max_allocation;
}

Ref<Buffer> allocate_guarded(Device& device, Pool& pool, uint64_t size, bool pooled) {
  const uint64_t whole = size + 2 * kGuardBytes;
  const auto guarded =
      make_ref<Guarded>(DeviceMemory::of(device.physical).allocate(pool, whole, pooled), size);
  auto buffer = make_ref<Buffer>(device, guarded, size);
  guarded->owner = buffer.get();
  return buffer;
}

}  // namespace keel::runtime

// Pinned buffers for copies that a device cannot do in one step, such as from pageable memory.
//
// The host copies a piece into a pinned buffer, and the device copies it on from there, or the
// other way round. A thread that does this leases a lane. Lanes are made on demand, are limited in
// number, and are freed when they have been idle for a while.
#pragma once

#include <condition_variable>
#include <memory>
#include <vector>

#include "base/arithmetic.h"
#include "runtime/device/physical_device.h"
#include "runtime/memory/box.h"

namespace keel::runtime {

// A private queue of the driver's, and two pinned slots, so that the host can work on one while the
// device works on the other.
class Lane {
 public:
  static constexpr uint64_t kSlotBytes = 2 * base::kMebibyte;

  // Blocks.
  explicit Lane(PhysicalDevice& physical);
  Lane(const Lane&) = delete;
  ~Lane();

  void start_upload(int slot, const keel_driver_region_t& target, const Extent& extent);
  void start_download(int slot, const keel_driver_region_t& source, const Extent& extent);
  // Any command. The slot counts as busy until it has finished.
  void start(int slot, const keel_driver_command_t& command);
  bool has_finished(int slot);
  // Blocks until the device has finished with the slot, and gives the slot as a box of `extent`.
  HostBox wait_for_slot(int slot, const Extent& extent);

  // False after a failure, or while the device has work.
  bool reusable() const { return reached_ == sent_; }

 private:
  PhysicalDevice& physical_;
  keel_driver_queue_t* queue_ = nullptr;
  keel_driver_memory_t* memory_ = nullptr;
  keel_driver_memory_info_t info_{};
  std::array<keel_driver_command_t, 2> commands_{};
  std::array<uint64_t, 2> busy_until_{};
  uint64_t sent_ = 0;
  uint64_t reached_ = 0;
};

class Staging {
 public:
  static constexpr size_t kMostLanes = PhysicalDevice::kThreadsPerTaskGroup;

  struct Returner {
    void operator()(Lane* lane) const noexcept { staging->take_back(lane, counted); }
    Staging* staging;
    bool counted = true;
  };
  using Lease = std::unique_ptr<Lane, Returner>;

  explicit Staging(PhysicalDevice& physical);

  // Blocks. When all lanes are leased, it waits for one, or without `wait` gives null.
  Lease lease(bool wait);
  // Blocks. A lane that does not count towards the limit, for work that may keep it for long.
  Lease lease_extra();
  // Blocks. Frees what is not in use.
  void trim() noexcept;
  // Blocks. Frees what has not been used since the last sweep.
  void sweep() noexcept;

 private:
  bool free_oldest_lane(bool only_unused) noexcept;
  Lease take(std::unique_lock<Mutex<kStagingLock>> lock, bool counted);
  void take_back(Lane* lane, bool counted) noexcept;

  PhysicalDevice& physical_;
  Mutex<kStagingLock> mutex_;  // Guards the rest.
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Lane>> idle_;  // Oldest first.
  size_t unused_ = 0;                        // How many of those were idle at the last sweep.
  size_t leased_ = 0;
};

}  // namespace keel::runtime

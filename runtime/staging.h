// A device's pinned buffers and private queues, for copies that it cannot do in one step.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "base/arithmetic.h"
#include "runtime/box.h"
#include "runtime/pool.h"

namespace keel::runtime {

// One thread's way to a device: a queue, and two pinned slots so that the host can work on one
// while the device works on the other.
class Lane {
 public:
  static constexpr uint64_t kSlotBytes = 2 * base::kMebibyte;

  // Blocks.
  explicit Lane(Hardware& hardware);
  Lane(const Lane&) = delete;
  ~Lane();

  void start_upload(int slot, const keel_driver_region_t& target, const Extent& extent);
  void start_download(int slot, const keel_driver_region_t& source, const Extent& extent);
  // Any command. The slot counts as busy until it has finished.
  void start(int slot, const keel_driver_command_t& command);
  bool has_finished(int slot);
  // Blocks until the device has finished with the slot.
  HostBox await(int slot, const Extent& extent);

  // False after a failure, or while the device has work.
  bool reusable() const { return reached_ == sent_; }

 private:
  Hardware& hardware_;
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
  static constexpr uint64_t kBounceBytes = 64 * base::kKibibyte;
  static constexpr size_t kMostLanes = 16;

  struct Returner {
    void operator()(Lane* lane) const noexcept { staging->take_back(lane, counted); }
    Staging* staging;
    bool counted = true;
  };
  using Lease = std::unique_ptr<Lane, Returner>;

  explicit Staging(Hardware& hardware);

  // Blocks. When all lanes are out, it waits for one or else gives null.
  Lease lease(bool wait);
  // Blocks. One that does not count as out, for work that may keep it for long.
  Lease lease_extra();
  base::Ref<Allocation> allocate_bounce_buffer() { return bounce_buffers_.allocate(kBounceBytes); }
  // Blocks. Frees what is not in use.
  void trim() noexcept;
  // Blocks. Frees what has not been used since the last sweep.
  void sweep() noexcept;

 private:
  bool free_oldest_lane(bool only_unused) noexcept;
  Lease take(std::unique_lock<std::mutex> lock, bool counted);
  void take_back(Lane* lane, bool counted) noexcept;

  Hardware& hardware_;
  Pool bounce_buffers_;
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Lane>> idle_;  // Oldest first.
  size_t unused_ = 0;                        // How many of those were idle at the last sweep.
  size_t leased_ = 0;
};

}  // namespace keel::runtime

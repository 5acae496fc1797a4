// One device of one driver, which every instance shares. It lives for ever, unless its import
// fails.
//
// It holds what the driver told of the device, checks the results of driver calls, and remembers if
// the device was lost. What the layers above keep for each device, such as its pools and its
// monitor, they attach to it as components.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "base/affinity.h"
#include "codeobj/codeobj.h"
#include "keel/driver.h"
#include "runtime/device/properties.h"
#include "runtime/object/handle.h"
#include "runtime/object/reaped.h"

namespace keel::runtime {

// A higher layer's state for one device. The device tells it of these events.
class DeviceComponent {
 public:
  virtual ~DeviceComponent() = default;

  virtual void on_device_lost() noexcept {}
  // Memory is short. Blocks until the work that has started has let go of its resources. With a
  // deadline of 0, only collects what has already finished.
  virtual void collect_started_work(Time /*deadline*/) {}
  // Memory is short. Blocks, and frees whatever is cached.
  virtual void free_cached_memory() noexcept {}
  virtual void on_last_user_gone() noexcept {}
  virtual void on_sweep() noexcept {}
  // Keel's threads have stopped. Blocks until the device has finished what it was sent.
  virtual void wait_at_exit(Time /*deadline*/) noexcept {}

 private:
  friend class PhysicalDevice;
  const void* type_ = nullptr;
  DeviceComponent* next_ = nullptr;
};

class PhysicalDevice {
 public:
  static constexpr size_t kThreadsPerTaskGroup = 16;

  // `driver` only tells which devices belong together. One table may have been started twice.
  PhysicalDevice(const void* driver, const keel_driver_t& table, keel_driver_device_t* native,
                 std::string id);

  // The devices that are open, newest first.
  static PhysicalDevice* first_open();
  PhysicalDevice* next_open() const { return next_open_; }

  // Blocks the first time. Call it before creating memory, modules or queues on the device.
  void open();
  bool is_open() const { return is_open_; }
  bool is_usable() const { return !is_exiting() && !lost(); }
  void check_usable() const {
    if (is_exiting()) [[unlikely]]
      fail(KEEL_ERROR_SHUT_DOWN, "the process is exiting");
    if (const Failure* failure = lost()) [[unlikely]]
      throw Failure(*failure);
  }
  // As keel_device_native gives them.
  const std::array<uint64_t, 4>& vendor_handles() const { return vendor_handles_; }

  bool has(uint64_t feature) const { return (info.features & feature) != 0; }
  // Refuses as unsupported, and names the capability.
  void require(uint64_t feature) const {
    if (!has(feature)) [[unlikely]]
      refuse(feature);
  }

  // Throws if a driver call has failed.
  void check(keel_status_t status) {
    if (status != KEEL_OK) [[unlikely]]
      throw failure(status);
  }
  // The failure of a driver call, with the driver's message. Notes it if the device is lost.
  Failure failure(keel_status_t status) noexcept;
  // Null unless the device is lost.
  const Failure* lost() const {
    return is_lost_.load(std::memory_order_acquire) ? &*lost_ : nullptr;
  }

  // Whether this device's copies can use `peer`'s memory.
  bool reaches(PhysicalDevice& peer);

  // Blocks. Call it before taking `size` bytes from the vendor. Memory is freed in the background,
  // so a loop that allocates and releases could otherwise run ahead until the device is full.
  void keep_pace_with_frees(uint64_t size);

  // These block. Host memory comes from the device's NUMA node.
  Owned<keel_driver_memory_t> allocate(keel_memory_kind_t kind, uint64_t size,
                                       keel_driver_memory_info_t& memory_info);
  Owned<keel_driver_queue_t> create_queue(int32_t priority);

  // The device's one T, which the first call makes as `T(*this)`. That call may throw.
  template <typename T>
  T& component() {
    if (T* found = existing_component<T>()) [[likely]]
      return *found;
    return static_cast<T&>(*add_component(std::make_unique<T>(*this), &kComponentType<T>));
  }
  // Null if it has not been made.
  template <typename T>
  T* existing_component() noexcept {
    return static_cast<T*>(find_component(components_, &kComponentType<T>));
  }

  // Blocks. Gives the result of `attempt(memory_is_short)`. If that runs out of memory, it is tried
  // again after this device has freed what it can, and once more after all others have.
  auto retry_if_out_of_memory(auto attempt) {
    for (int failures = 0;; ++failures) {
      try {
        return attempt(failures > 0);
      } catch (const Failure& failure) {
        if (failure.status() != KEEL_ERROR_OUT_OF_MEMORY || failures == 2) throw;
      }
      failures == 0 ? reclaim(now() + kLongestReclaim) : reclaim_from_others();
    }
  }

  // Blocks. Waits until the deadline for started work, and then runs the pending destroy calls. A
  // deadline of 0 does not wait for the device.
  void finish_releases(Time deadline);

  // A user is an instance that has this device.
  void add_user() { users_.fetch_add(1); }
  void remove_user() noexcept;
  bool has_users() const { return users_ > 0; }

  codeobj::Target code_target() const;
  // How long a waiting thread polls before it sleeps. On a CPU, that takes time from the kernels.
  Time spin_time() const {
    return info.type == KEEL_DRIVER_CPU ? 50 * kMicrosecond : 2 * kMillisecond;
  }

  // Keeps the calling thread on an open device's NUMA node while the result lives, unless the
  // process has fewer processors there than the `threads` that share the work.
  base::RunOn run_nearby(int threads = 1) const {
    return base::RunOn(nearest_processors_, threads);
  }

  const keel_driver_t& table;
  keel_driver_device_t* const native;
  const keel_driver_device_info_t& info;
  const std::string id;
  const std::vector<keel_property_t> properties;

  // The device's share of the worker threads.
  TaskGroup transfers{Process::get().workers, kThreadsPerTaskGroup};
  TaskGroup copy_helpers{Process::get().workers, kThreadsPerTaskGroup};
  TaskGroup assisted_launches{Process::get().workers, kThreadsPerTaskGroup};
  base::Reaper reaper{Process::get().workers};

 private:
  class OpenDevices;

  // These waits are bounded because a kernel may be waiting for the very thread that allocates.
  static constexpr Time kLongestReclaim = 5 * kSecond;
  static constexpr Time kLongestWaitForFrees = kSecond;

  template <typename T>
  static inline char kComponentType = 0;

  static DeviceComponent* find_component(DeviceComponent* list, const void* type) {
    while (list && list->type_ != type) list = list->next_;
    return list;
  }
  DeviceComponent* add_component(std::unique_ptr<DeviceComponent> component, const void* type);
  void for_each_component(auto visit);

  [[noreturn]] void refuse(uint64_t feature) const;
  void reclaim(Time deadline);
  void reclaim_from_others();

  const void* const driver_;
  PhysicalDevice* next_open_ = nullptr;
  std::atomic<DeviceComponent*> components_{nullptr};
  std::atomic<uint32_t> users_{0};
  std::atomic<uint64_t> bytes_ahead_of_frees_{0};  // Taken since the last wait for the reaper.

  Mutex<kDeviceOpenLock> open_mutex_;  // Guards the next four, and is held while they are filled.
  std::atomic<bool> is_open_{false};
  std::array<uint64_t, 4> vendor_handles_{};
  cpu_set_t nearest_processors_{};
  std::vector<std::pair<const PhysicalDevice*, bool>> peers_;

  std::once_flag lost_once_;
  std::atomic<bool> is_lost_{false};
  std::optional<Failure> lost_;
};

}  // namespace keel::runtime

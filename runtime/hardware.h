// One device of one driver, shared by every instance. Lives for ever, unless its import fails.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "codeobj/codeobj.h"
#include "keel/driver.h"
#include "runtime/handle.h"
#include "runtime/monitor.h"
#include "runtime/pool.h"
#include "runtime/properties.h"
#include "runtime/staging.h"

namespace keel::runtime {

class Driver;

// Owns one of a driver's objects.
template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

class Hardware final : private Task {
 public:
  Hardware(const Driver& driver, keel_driver_device_t* device, std::string id);

  // Blocks the first time. Everything that reaches the vendor starts here.
  void open();
  bool is_open() const { return is_open_; }
  bool is_usable() const { return !Process::exiting() && !lost(); }
  void check_usable() const {
    if (Process::exiting()) [[unlikely]]
      fail(KEEL_ERROR_SHUT_DOWN, "the process is exiting");
    if (const Failure* failure = lost()) [[unlikely]]
      throw Failure(*failure);
  }
  const std::array<uint64_t, 4>& native() const { return native_; }

  bool has(uint64_t feature) const { return (info.features & feature) != 0; }
  // Refuses as unsupported, naming the capability.
  void require(uint64_t feature) const {
    if (!has(feature)) [[unlikely]]
      refuse(feature);
  }

  // Throws the failure of a driver call.
  void check(keel_status_t status) {
    if (status != KEEL_OK) [[unlikely]]
      throw failure(status);
  }
  // The failure of a driver call. Notes it if the device is lost.
  Failure failure(keel_status_t status) noexcept;
  // Null while the device is usable.
  const Failure* lost() const {
    return is_lost_.load(std::memory_order_acquire) ? &*lost_ : nullptr;
  }

  // Whether this device's copies can use `peer`'s memory.
  bool reaches(Hardware& peer);

  // Blocks.
  Owned<keel_driver_queue_t> create_queue(int32_t priority);

  // Refuses a kind that the device lacks.
  Pool& pool(keel_memory_kind_t kind);
  // Blocks. Gives what `attempt(tight)` gives. While that runs out of memory, it is called again
  // with `tight` set: once this device has freed what it can, and then once all others have.
  auto retry_if_out_of_memory(auto attempt) {
    for (int failures = 0;; ++failures) {
      try {
        return attempt(failures > 0);
      } catch (const Failure& failure) {
        if (failure.status() != KEEL_ERROR_OUT_OF_MEMORY || failures == 2) throw;
      }
      failures == 0 ? reclaim(kLongestReclaim) : reclaim_from_others();
    }
  }

  // These two have the reaper free the cached memory that is over its pool's bound, and the second
  // also what has been idle since the last sweep.
  void shrink_soon() noexcept;
  void sweep_soon() noexcept;

  // When the last instance has gone, the cached memory goes too.
  void add_user() { users_.fetch_add(1); }
  void remove_user() noexcept;

  codeobj::Target code_target() const;
  // How long a waiting thread polls before it sleeps. On a CPU, that takes time from the kernels.
  Time spin_time() const {
    return info.type == KEEL_DRIVER_CPU ? 50 * kMicrosecond : 2 * kMillisecond;
  }

  const Driver& driver;
  const keel_driver_t& table;
  keel_driver_device_t* const device;
  const keel_driver_device_info_t& info;
  const std::string id;
  const std::vector<keel_property_t> properties;
  Hardware* next_open = nullptr;  // In the process's list.
  TaskGroup transfers;
  TaskGroup copy_helpers;
  TaskGroup assisted_launches;
  Reaper reaper;
  Monitor monitor;
  Staging staging;

 private:
  // A kernel may be waiting for the very thread that allocates.
  static constexpr Time kLongestReclaim = 5 * kSecond;

  [[noreturn]] void refuse(uint64_t feature) const;
  // Frees all memory that is cached, or that started work lets go of within `patience`.
  void reclaim(Time patience);
  void reclaim_from_others();
  void trim();
  void run() noexcept override;

  std::array<Pool, KEEL_MEMORY_MANAGED + 1> pools_;
  std::atomic<uint32_t> users_{0};
  std::atomic<bool> shrink_posted_{false};
  std::atomic<bool> sweep_due_{false};

  std::mutex open_mutex_;  // Guards `native_` and `peers_`, and is held while they are filled.
  std::atomic<bool> is_open_{false};
  std::array<uint64_t, 4> native_{};
  std::vector<std::pair<const Hardware*, bool>> peers_;

  std::once_flag lost_once_;
  std::atomic<bool> is_lost_{false};
  std::optional<Failure> lost_;
};

// An object whose destructor calls the vendor, and so runs on its device's reaper.
template <typename Base = base::RefCounted>
class Reaped : public Base, private Task {
 protected:
  template <typename... Arguments>
  explicit Reaped(Hardware& hardware, Arguments&&... arguments)
      : Base(std::forward<Arguments>(arguments)...), reaper_(hardware.reaper) {}

  void destroy() noexcept override { reaper_.post(*this); }

 private:
  void run() noexcept final { delete this; }

  Reaper& reaper_;
};

}  // namespace keel::runtime

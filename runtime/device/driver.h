// Loads and starts drivers. Each starts once in a process, when the first instance asks for it, and
// then lives for ever, as do its devices.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keel/driver.h"
#include "runtime/device/physical_device.h"

namespace keel::runtime {

struct BuiltinDriver {
  const char* name;
  keel_driver_entry_t entry;
};

class Driver {
 public:
  // Blocks, if this is the driver's first use. `name` is one of `builtin`, or a library's path. A
  // driver that cannot start is given too, with its status and reason.
  static Driver& get(std::string_view name, std::span<const BuiltinDriver> builtin);

  const std::string& name() const { return name_; }
  keel_status_t status() const { return status_; }
  const char* reason() const { return reason_.what(); }

  std::span<PhysicalDevice* const> devices() const {
    return started_ ? devices_ : std::span<PhysicalDevice* const>();
  }

  // Blocks. The device for a caller's context. One context always gives the same device.
  PhysicalDevice& import(const keel_native_t& native);

 private:
  struct List;

  Driver(std::string_view name, std::span<const BuiltinDriver> builtin, Driver* next);

  // Blocks. A failure becomes the status and the reason.
  void start(bool started_before_fork) noexcept;
  void discover();
  PhysicalDevice& adopt(keel_driver_device_t* imported, const PhysicalDevice& origin);

  Driver* const next_;
  const std::string requested_name_;
  std::string name_;
  keel_driver_entry_t entry_ = nullptr;
  const keel_driver_t* table_ = nullptr;
  keel_status_t status_ = KEEL_OK;
  Failure reason_{KEEL_OK, ""};
  std::vector<PhysicalDevice*> devices_;
  std::atomic<bool> started_{false};

  Mutex<kImportsLock> imported_mutex_;  // Guards the list.
  std::vector<PhysicalDevice*> imported_;
};

}  // namespace keel::runtime

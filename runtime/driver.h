// One driver, as started in this process.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/failure.h"
#include "keel/driver.h"

namespace keel::runtime {

class Hardware;

// Lives for ever, as do its devices.
class Driver {
 public:
  // Refuses a name that is neither a built-in driver's nor a path.
  Driver(std::string_view name, Driver* next);

  // Blocks. A failure becomes the status and the reason.
  void start(bool started_before_fork) noexcept;

  const std::string& requested_name() const { return requested_name_; }
  const std::string& name() const { return name_; }
  bool has_started() const { return started_; }
  keel_status_t status() const { return status_; }
  const char* reason() const { return reason_.what(); }
  const keel_driver_t& table() const { return *table_; }

  std::span<Hardware* const> hardware() const {
    return started_ ? hardware_ : std::span<Hardware* const>();
  }

  // Blocks. The device for a caller's context. One context always gives the same.
  Hardware& import(const keel_native_t& native);

  Driver* const next;

 private:
  void discover();
  Hardware& adopt(keel_driver_device_t* imported, const Hardware& origin);

  const std::string requested_name_;
  std::string name_;
  keel_driver_entry_t entry_ = nullptr;
  const keel_driver_t* table_ = nullptr;
  keel_status_t status_ = KEEL_OK;
  base::Failure reason_{KEEL_OK, ""};
  std::vector<Hardware*> hardware_;
  std::atomic<bool> started_{false};

  std::mutex imported_mutex_;  // Guards the list.
  std::vector<Hardware*> imported_;
};

}  // namespace keel::runtime

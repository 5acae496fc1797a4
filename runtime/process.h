// The state that all instances share, and what happens to it at fork and at exit.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/builtin_drivers.h"
#include "runtime/signal_handlers.h"
#include "runtime/sweeper.h"
#include "runtime/workers.h"

namespace keel::runtime {

class Driver;
class Hardware;

// Never destroyed, so that no exit handler can pull it away. A forked child gets a new one.
class Process {
 public:
  static Process& get();

  // Counts the forks between the first process and this one.
  static uint32_t generation() { return generation_.load(std::memory_order_relaxed); }
  // Once true, Keel makes no more vendor calls: the vendors' own exit handlers are about to run.
  static bool exiting() { return exiting_.load(); }

  // Blocks. Starts the driver if this is its first use. Refuses a name that no driver has.
  Driver& driver(std::string_view name);

  // Makes sure that Keel stops before the exit handlers that vendors have registered so far.
  void precede_exit_handlers();

  // The devices that are open, newest first. Follow `Hardware::next_open`.
  Hardware* first_open_device() const { return first_open_device_; }
  void add_open_device(Hardware& hardware);

  Workers workers;
  TaskGroup host_functions{workers, 64};
  TaskGroup cleanups{workers, 8};
  Sweeper sweeper;
  SignalHandlers signal_handlers;
  std::atomic<uint32_t> instances_in_use{0};

 private:
  friend class VendorAccess;

  explicit Process(const Process* parent) : parent_(parent) {}
  Driver* find_driver(std::string_view name) const;
  bool started_by_ancestor(std::string_view name) const;
  static void after_fork();
  static void at_exit();

  static inline std::atomic<Process*> current_{nullptr};
  static inline const Process* inherited_ = nullptr;
  static inline std::atomic<uint32_t> generation_{0};
  static inline std::atomic<bool> exiting_{false};

  const Process* const parent_;
  std::mutex drivers_mutex_;                    // Held while a driver starts.
  std::atomic<Driver*> first_driver_{nullptr};  // Read without the lock.
  std::atomic<Hardware*> first_open_device_{nullptr};
  std::atomic<uint32_t> vendor_accesses_{0};
  std::mutex exit_handler_mutex_;  // Held while the exit handler is moved. Guards the flag.
  bool has_exit_handler_ = false;
};

// Held by a Keel thread while it may call a vendor, which it must not do if this is false.
// The exit handler waits for these.
class VendorAccess {
 public:
  VendorAccess() { Process::get().vendor_accesses_.fetch_add(1); }
  ~VendorAccess() { Process::get().vendor_accesses_.fetch_sub(1); }
  VendorAccess(const VendorAccess&) = delete;

  explicit operator bool() const { return !Process::exiting(); }
};

}  // namespace keel::runtime

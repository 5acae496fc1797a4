// One user's drivers and devices, and the gate that its callbacks pass through.
#pragma once

#include <atomic>
#include <deque>
#include <set>
#include <vector>

#include "base/settings.h"
#include "keel/instance.h"
#include "runtime/device.h"

namespace keel::runtime {

class Instance final : public base::RefCounted, public Handle<Instance, keel_instance_t> {
 public:
  static constexpr const char* kNoun = "instance";

  // `names` is a list as in keel_instance_desc_t.
  explicit Instance(const char* names);
  Instance(Driver& driver, Hardware& imported);

  bool in_use() const { return in_use_.load(std::memory_order_relaxed); }
  void check_in_use() const {
    if (!in_use()) [[unlikely]] {
      fail(KEEL_ERROR_SHUT_DOWN, "the instance is shut down");
    }
  }

  Device& find_device(const char* id);
  void shut_down(Time deadline);

  // For each queue, from its creation until its last reference goes.
  void add(Queue& queue);
  void remove(Queue& queue) noexcept;

  // Bracket a callback from when it falls due, so that shutdown waits for it.
  void begin_callback() { callbacks_.fetch_add(1); }
  void end_callback() { callbacks_.fetch_sub(1); }
  // To be asked inside that bracket.
  bool may_call_back() const { return !closed_ && !Process::exiting(); }

  // Runs a clean-up, or after a shutdown keeps it for the next one. Inside that bracket too.
  void clean_up(keel_cleanup_t function, void* user_data);

  const bool pooling = base::switch_setting("KEEL_POOLING");
  const bool batching = base::switch_setting("KEEL_BATCHING");
  std::vector<Driver*> drivers;
  std::deque<Device> devices;

 private:
  ~Instance() override { leave(); }

  void leave();
  void reopen();
  std::vector<Ref<Queue>> wind_down_queues();  // Gives those that are still busy.
  bool drain(Time deadline);
  std::string describe_devices() const;

  const bool imported_ = false;
  std::atomic<bool> in_use_{false};
  std::atomic<bool> has_left_{false};  // The process's count of instances.
  std::atomic<bool> closed_{false};
  std::atomic<uint32_t> callbacks_{0};
  std::mutex queues_mutex_;  // Guards `queues_`.
  std::set<Queue*> queues_;
  std::mutex owed_mutex_;  // Guards `owed_`, and the clearing of `closed_`.
  std::vector<std::pair<keel_cleanup_t, void*>> owed_;
};

// Runs a user's clean-up on a worker when the last reference goes.
class Cleanup final : public base::RefCounted, private Task {
 public:
  // Until it is armed, it calls nothing.
  explicit Cleanup(Instance& instance) : instance_(&instance) {}

  void arm(keel_cleanup_t function, void* user_data) {
    function_ = function;
    user_data_ = user_data;
  }

  // Runs it on this worker, now.
  void call();

 private:
  void destroy() noexcept override;
  void run() noexcept override;

  Ref<Instance> instance_;
  keel_cleanup_t function_ = nullptr;
  void* user_data_ = nullptr;
};

// Lasts while a job calls the user's functions. However they end, their clean-up follows.
class CallbackScope {
 public:
  CallbackScope(Instance& instance, Cleanup& cleanup) : instance_(instance), cleanup_(cleanup) {
    instance_.begin_callback();
  }
  CallbackScope(const CallbackScope&) = delete;
  ~CallbackScope() {
    cleanup_.call();
    instance_.end_callback();
  }

 private:
  Instance& instance_;
  Cleanup& cleanup_;
};

// For a job. Calls a user's function, which may be C++. An exception becomes a failure that names
// `what`.
auto call_user(const char* what, auto function, auto... arguments) {
  const TaskGroup::InCallback in_callback;
  try {
    return function(arguments...);
  } catch (...) {
    fail(KEEL_ERROR_ABORTED, what, " threw an exception: ", base::current_failure().what());
  }
}

}  // namespace keel::runtime

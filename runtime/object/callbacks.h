// Calls into the user's code: host functions, and the clean-ups of their data.
//
// A language runtime shuts Keel down before it tears itself down, and must get no callback after
// that. So each callback passes through its instance's gate. The gate counts the callbacks that are
// due or running, which a shutdown waits for, and is closed afterwards.
#pragma once

#include <atomic>
#include <vector>

#include "keel/buffer.h"
#include "runtime/object/base_names.h"
#include "runtime/object/lock_order.h"

namespace keel::runtime {

class CallbackGate : public RefCounted {
 public:
  // A callback counts from when it falls due until it has returned.
  void begin_callback() { pending_.fetch_add(1); }
  void end_callback() { pending_.fetch_sub(1); }
  uint32_t pending_callbacks() const { return pending_; }

  // These two are only for a callback that is being counted.
  bool may_call_back() const { return !closed_ && !is_exiting(); }
  // Runs a clean-up now or, if the gate is closed, keeps it until the gate is reopened.
  void clean_up(keel_cleanup_t function, void* user_data);

 protected:
  void close_gate() { closed_ = true; }
  // Also starts the clean-ups that fell due while it was closed.
  void reopen_gate();

 private:
  std::atomic<bool> closed_{false};
  std::atomic<uint32_t> pending_{0};
  Mutex<kCallbackGateLock> mutex_;  // Guards `postponed_`, and the clearing of `closed_`.
  std::vector<std::pair<keel_cleanup_t, void*>> postponed_;
};

// Runs a user's clean-up on a worker thread when its last reference goes.
class Cleanup final : public RefCounted, private Task {
 public:
  // It calls nothing until it is armed, so a call that fails leaves the data with the user.
  explicit Cleanup(CallbackGate& gate) : gate_(&gate) {}

  void arm(keel_cleanup_t function, void* user_data) {
    function_ = function;
    user_data_ = user_data;
  }

  // Runs it now, on this worker thread.
  void call();

 private:
  void destroy() noexcept override;
  void run() noexcept override;

  Ref<CallbackGate> gate_;
  keel_cleanup_t function_ = nullptr;
  void* user_data_ = nullptr;
};

// Lasts while a job calls the user's functions. However they end, their clean-up follows.
class CallbackScope {
 public:
  CallbackScope(CallbackGate& gate, Cleanup& cleanup) : gate_(gate), cleanup_(cleanup) {
    gate_.begin_callback();
  }
  CallbackScope(const CallbackScope&) = delete;
  ~CallbackScope() {
    cleanup_.call();
    gate_.end_callback();
  }

 private:
  CallbackGate& gate_;
  Cleanup& cleanup_;
};

// Calls a user's function from a job. The function may be C++, and an exception from it becomes a
// failure that names `what`.
auto call_user(const char* what, auto function, auto... arguments) {
  const TaskGroup::InCallback in_callback;
  try {
    return function(arguments...);
  } catch (...) {
    fail(KEEL_ERROR_ABORTED, what, " threw an exception: ", base::current_failure().what());
  }
}

}  // namespace keel::runtime

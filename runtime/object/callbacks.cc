#include "runtime/object/callbacks.h"

#include <cstdio>

namespace keel::runtime {

void CallbackGate::clean_up(keel_cleanup_t function, void* user_data) {
  std::unique_lock lock(mutex_);
  if (may_call_back()) {
    lock.unlock();
    try {
      function(user_data);
    } catch (...) {
      // It belongs to no queue that could report the failure.
      std::fprintf(stderr, "keel: a clean-up threw an exception: %s\n",
                   base::current_failure().what());
    }
    return;
  }
  try {
    postponed_.emplace_back(function, user_data);
  } catch (const std::bad_alloc&) {
    return;  // It never runs, as if there were no later shutdown.
  }
}

void CallbackGate::reopen_gate() {
  const std::lock_guard lock(mutex_);
  // All are allocated before any is armed, so that running out of memory changes nothing.
  std::vector<Ref<Cleanup>> cleanups(postponed_.size());
  for (Ref<Cleanup>& cleanup : cleanups) cleanup = make_ref<Cleanup>(*this);
  for (size_t index = 0; index < postponed_.size(); ++index)
    cleanups[index]->arm(postponed_[index].first, postponed_[index].second);
  postponed_.clear();
  closed_ = false;
}

void Cleanup::call() {
  const keel_cleanup_t function = std::exchange(function_, nullptr);
  if (function) gate_->clean_up(function, user_data_);
}

void Cleanup::destroy() noexcept {
  if (!function_) return delete this;
  gate_->begin_callback();
  Process::get().cleanups.post(*this);
}

void Cleanup::run() noexcept {
  call();
  gate_->end_callback();
  delete this;
}

}  // namespace keel::runtime

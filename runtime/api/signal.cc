// The calls of keel/signal.h.
#include "keel/signal.h"
#include "runtime/sync/wait.h"
#include "runtime/sync/waiter.h"

using namespace keel::runtime;
using keel::base::deadline_after;

namespace {

std::vector<WaitPoint> read_points(uint32_t count, keel_signal_t* const* signals,
                                   const uint64_t* values) {
  constexpr uint32_t kMostReserved = 4096;  // The count has not been checked, and may be huge.
  required(signals, "the array of signals");
  required(values, "the array of values");
  std::vector<WaitPoint> points;
  points.reserve(std::min(count, kMostReserved));
  for (uint32_t index = 0; index < count; ++index) {
    Signal& signal = Signal::from(signals[index]);
    points.emplace_back(signal, values[index]);
  }
  return points;
}

}  // namespace

keel_status_t keel_signal_create(uint64_t initial_value, keel_signal_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(make_ref<Signal>(initial_value));
  });
}

void keel_signal_retain(keel_signal_t* handle) {
  if (Signal* signal = Signal::find_and_count(handle, 1)) signal->add_handle();
}

void keel_signal_release(keel_signal_t* handle) {
  if (Signal* signal = Signal::find_and_count(handle, -1)) signal->remove_handle();
}

keel_status_t keel_signal_read(keel_signal_t* handle, uint64_t* value) {
  return guard([&] {
    uint64_t& result = cleared(value);
    Signal& signal = Signal::from(handle);
    if (const Ref<Producer> producer = signal.producer()) producer->try_poll();
    const Failure* failure = signal.failure();
    result = signal.value();
    if (failure) throw Failure(*failure);
  });
}

keel_status_t keel_signal_raise(keel_signal_t* handle, uint64_t value) {
  return guard([&] {
    Signal& signal = Signal::from(handle);
    signal.check_not_timeline("raise it");
    const uint64_t before = signal.raise(value);
    if (signal.failure() && signal.value() < value) signal.throw_failure();
    if (value < before) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a signal only rises: it is at ", before, ", above ",
           value);
    }
  });
}

keel_status_t keel_signal_fail(keel_signal_t* handle, keel_status_t status, const char* message) {
  return guard([&] {
    Signal& signal = Signal::from(handle);
    signal.check_not_timeline("fail it. Use keel_queue_cancel.");
    if (status == KEEL_OK || status != as_permanent(status)) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a signal cannot fail as \"", keel_status_name(status),
           "\", which its waiters could not tell from a signal that has not failed");
    }
    signal.fail({status, message ? message : "the signal was failed by the host"});
  });
}

keel_status_t keel_signal_wait(keel_signal_t* signal, uint64_t value, uint64_t timeout_ns) {
  return guard([&] { wait_for(Signal::from(signal), value, deadline_after(timeout_ns)); });
}

keel_status_t keel_signal_wait_all(uint32_t count, keel_signal_t* const* signals,
                                   const uint64_t* values, uint64_t timeout_ns) {
  return guard([&] {
    if (count == 0) return;
    std::vector<WaitPoint> points = read_points(count, signals, values);
    wait_for(points, WaitMode::kAll, deadline_after(timeout_ns));
  });
}

keel_status_t keel_signal_wait_any(uint32_t count, keel_signal_t* const* signals,
                                   const uint64_t* values, uint64_t timeout_ns, uint32_t* index) {
  return guard([&] {
    if (index) *index = UINT32_MAX;
    if (count == 0)
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a wait for any of no signals could never end");
    std::vector<WaitPoint> points = read_points(count, signals, values);
    wait_for(points, WaitMode::kAny, deadline_after(timeout_ns), index);
  });
}

keel_status_t keel_waiter_create(keel_waiter_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(make_ref<Waiter>());
  });
}

void keel_waiter_retain(keel_waiter_t* waiter) { Waiter::retain_handle(waiter); }
void keel_waiter_release(keel_waiter_t* waiter) { Waiter::release_handle(waiter); }

int32_t keel_waiter_descriptor(keel_waiter_t* waiter) {
  const Waiter* found = Waiter::find(waiter);
  return found ? found->descriptor : -1;
}

keel_status_t keel_waiter_arm(keel_waiter_t* waiter, keel_signal_t* signal, uint64_t value,
                              uint64_t tag) {
  return guard([&] { Waiter::from(waiter).arm(Signal::from(signal), value, tag); });
}

keel_status_t keel_waiter_cancel(keel_waiter_t* waiter, uint64_t tag) {
  return guard([&] { Waiter::from(waiter).cancel(tag); });
}

keel_status_t keel_waiter_take(keel_waiter_t* waiter, uint64_t* tags, uint32_t capacity,
                               uint32_t* count) {
  return guard([&] {
    uint32_t& result = cleared(count);
    result = Waiter::from(waiter).take(&required(tags, "the array of tags"), capacity);
  });
}

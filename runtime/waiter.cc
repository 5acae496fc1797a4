// Points as a file descriptor, for event loops.
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <unordered_map>

#include "base/descriptor.h"
#include "base/list.h"
#include "runtime/signal.h"

namespace keel::runtime {
namespace {

class Waiter final : public base::RefCounted, public Handle<Waiter, keel_waiter_t> {
 public:
  static constexpr const char* kNoun = "waiter";

  Waiter() {
    if (descriptor < 0) {
      fail(KEEL_ERROR_IO, "cannot create an eventfd: ", std::generic_category().message(errno));
    }
  }

  void arm(Signal& signal, uint64_t value, uint64_t tag) {
    const std::lock_guard lock(table_mutex_);
    const auto [position, added] = entries_.try_emplace(tag, *this, signal, tag);
    if (!added) fail(KEEL_ERROR_INVALID_ARGUMENT, "the waiter already has the tag ", tag);
    Entry& entry = position->second;
    if (!signal.subscribe(entry, value)) entry.notify();
  }

  void cancel(uint64_t tag) {
    const std::lock_guard lock(table_mutex_);
    if (entries_.erase(tag) == 0) fail(KEEL_ERROR_NOT_FOUND, "the waiter has no tag ", tag);
  }

  uint32_t take(uint64_t* tags, uint32_t capacity) {
    const std::lock_guard lock(table_mutex_);
    uint32_t count = 0;
    for (; count < capacity; ++count) {
      std::unique_lock ready_lock(ready_mutex_);
      if (ready_.empty()) break;
      tags[count] = ready_.first()->tag;
      ready_lock.unlock();
      entries_.erase(tags[count]);
    }
    return count;
  }

  const int descriptor = base::above_standard_streams(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));

 private:
  struct Tag : base::Link<Tag> {
    uint64_t tag;
  };

  struct Entry final : Listener {
    Entry(Waiter& waiter, Signal& signal, uint64_t tag)
        : waiter(waiter), signal(&signal), tag{{}, tag} {}

    ~Entry() override {
      signal->unsubscribe(*this);
      const std::lock_guard lock(waiter.ready_mutex_);
      if (!tag.listed()) return;
      waiter.ready_.remove(tag);
      eventfd_t count = 0;
      if (waiter.ready_.empty()) eventfd_read(waiter.descriptor, &count);
    }

    void notify() noexcept override {
      const std::lock_guard lock(waiter.ready_mutex_);
      if (waiter.ready_.empty()) eventfd_write(waiter.descriptor, 1);
      waiter.ready_.push_back(tag);
    }

    Waiter& waiter;
    Ref<Signal> signal;
    Tag tag;
  };

  ~Waiter() override {
    entries_.clear();
    close(descriptor);
  }

  std::mutex ready_mutex_;  // Guards `ready_`, and keeps the descriptor in step with it.
  base::List<Tag> ready_;
  std::mutex table_mutex_;  // Guards `entries_`.
  std::unordered_map<uint64_t, Entry> entries_;
};

}  // namespace
}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_waiter_create(keel_waiter_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Process::get();  // From here on, forks are counted.
    result = hand_over(keel::base::make_ref<Waiter>());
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

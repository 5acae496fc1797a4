#include "runtime/sync/waiter.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/descriptor.h"

namespace keel::runtime {

Waiter::Waiter()
    : descriptor(base::above_standard_streams(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) {
  if (descriptor < 0)
    fail(KEEL_ERROR_IO, "cannot create an eventfd: ", std::generic_category().message(errno));
}

Waiter::~Waiter() {
  entries_.clear();
  close(descriptor);
}

void Waiter::arm(Signal& signal, uint64_t value, uint64_t tag) {
  const std::lock_guard lock(table_mutex_);
  const auto [position, added] = entries_.try_emplace(tag, *this, signal, tag);
  if (!added) fail(KEEL_ERROR_INVALID_ARGUMENT, "the waiter already has the tag ", tag);
  Entry& entry = position->second;
  if (!signal.subscribe(entry, value)) entry.notify();
}

void Waiter::cancel(uint64_t tag) {
  const std::lock_guard lock(table_mutex_);
  if (entries_.erase(tag) == 0) fail(KEEL_ERROR_NOT_FOUND, "the waiter has no tag ", tag);
}

uint32_t Waiter::take(uint64_t* tags, uint32_t capacity) {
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

Waiter::Entry::~Entry() {
  signal->unsubscribe(*this);
  const std::lock_guard lock(waiter.ready_mutex_);
  if (!tag.listed()) return;
  waiter.ready_.remove(tag);
  eventfd_t count = 0;
  if (waiter.ready_.empty()) eventfd_read(waiter.descriptor, &count);
}

void Waiter::Entry::notify() noexcept {
  const std::lock_guard lock(waiter.ready_mutex_);
  if (waiter.ready_.empty()) eventfd_write(waiter.descriptor, 1);
  waiter.ready_.push_back(tag);
}

}  // namespace keel::runtime

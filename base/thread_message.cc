#include "base/thread_message.h"

#include <cstdlib>
#include <cstring>

namespace keel::base {
namespace {

constexpr char kLost[] = "no host memory for the error's message";

void discard(void* text) {
  if (text != kLost) std::free(text);
}

}  // namespace

pthread_key_t ThreadMessage::key() noexcept {
  std::call_once(created_, [this] { pthread_key_create(&key_, discard); });
  return key_;
}

keel_status_t ThreadMessage::set(const Failure& failure) noexcept {
  void* previous = pthread_getspecific(key());
  char* copy = strdup(failure.what());
  discard(pthread_setspecific(key(), copy ? copy : kLost) == 0 ? previous : copy);
  return failure.status();
}

const char* ThreadMessage::get() noexcept {
  const void* text = pthread_getspecific(key());
  return text ? static_cast<const char*>(text) : "";
}

}  // namespace keel::base

#include "runtime/object/boundary.h"

#include <array>

#include "base/thread_message.h"

namespace keel::runtime {
namespace {

constexpr size_t kLargestStruct = 4096;

constinit base::ThreadMessage message;

}  // namespace

keel_status_t report(const base::Failure& failure) noexcept { return message.set(failure); }

const char* last_message() noexcept { return message.get(); }

const char* status_name(keel_status_t status) {
  static constexpr std::array kNames = {
      "ok",        "invalid argument", "out of memory", "unsupported",
      "not found", "bad code object",  "wrong target",  "compile failed",
      "timeout",   "queue full",       "cancelled",     "device lost",
      "forked",    "unavailable",      "shut down",     "input or output error",
      "aborted",   "internal error",   "assert failed"};
  static_assert(kNames.size() == KEEL_ERROR_ASSERT_FAILED + 1);
  return static_cast<size_t>(status) < kNames.size() ? kNames[status] : "unknown status";
}

void check_struct_size(size_t size, size_t first_size, const char* what) {
  if (size < first_size || size > kLargestStruct) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the size of ", what, " is given as ", size,
               ". Set it to the struct's sizeof.");
  }
}

void check_later_fields(const void* bytes, size_t size, size_t known_size, const char* what) {
  const auto* begin = static_cast<const char*>(bytes);
  if (size > known_size &&
      std::any_of(begin + known_size, begin + size, [](char c) { return c; })) {
    base::fail(KEEL_ERROR_UNSUPPORTED, what,
               " sets fields that this version of Keel does not have");
  }
}

}  // namespace keel::runtime

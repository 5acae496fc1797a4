#include "base/failure.h"

#include <new>

namespace keel::base {

Failure current_failure() noexcept {
  // Copying a Failure allocates nothing, so this one can be reported when memory has run out.
  alignas(Failure) static char storage[sizeof(Failure)];
  static const Failure* const kNoMemory =
      new (storage) Failure(KEEL_ERROR_OUT_OF_MEMORY, "no host memory");
  try {
    try {
      throw;
    } catch (const Failure& failure) {
      return failure;
    } catch (const std::bad_alloc&) {
      return *kNoMemory;
    } catch (const std::exception& error) {
      return {KEEL_ERROR_INTERNAL, error.what()};
    } catch (...) {
      return {KEEL_ERROR_INTERNAL, "an exception of unknown type"};
    }
  } catch (...) {
    return *kNoMemory;
  }
}

}  // namespace keel::base

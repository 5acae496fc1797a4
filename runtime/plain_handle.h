// Handles that belong to no instance, such as code objects. They stay usable after a fork.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/boundary.h"

namespace keel::runtime {

// The first base of the C type `T`, which must have no virtual functions: like those of handle.h,
// such a handle then starts with its type. `T::kNoun` names it in messages.
template <typename T>
class PlainHandle {
 public:
  PlainHandle(const PlainHandle&) = delete;

  // Null unless it is a T.
  static T* find(T* handle) noexcept {
    return handle && handle->type_ == &kType ? handle : nullptr;
  }

  static T& from(T* handle) {
    if (!handle) base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the ", T::kNoun, " is null");
    if (!find(handle)) {
      base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the handle given as the ", T::kNoun,
                 " is of another type, or was released");
    }
    return *handle;
  }

  static void retain_handle(T* handle) noexcept {
    if (find(handle)) handle->retain();
  }

  static void release_handle(T* handle) noexcept {
    if (find(handle)) handle->release();
  }

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }

  void release() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete static_cast<T*>(this);
  }

 protected:
  PlainHandle() = default;
  ~PlainHandle() { type_ = nullptr; }

 private:
  static inline char kType = 0;

  const void* volatile type_ = &kType;  // Volatile so that the destructor's store stays.
  std::atomic<uint64_t> references_{1};
};

}  // namespace keel::runtime

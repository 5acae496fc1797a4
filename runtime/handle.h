// Turns C handles into the runtime's objects, and back.
#pragma once

#include <cstdint>

#include "base/ref.h"
#include "runtime/boundary.h"
#include "runtime/process.h"

namespace keel::runtime {

using base::fail;
using base::Failure;
using base::Ref;

// What every C handle points to.
class HandleHeader {
 public:
  HandleHeader(const HandleHeader&) = delete;

  bool is(const void* type) const { return type_ == type; }
  bool inherited() const { return generation_ != Process::generation(); }

 protected:
  explicit HandleHeader(const void* type) : type_(type) {}
  ~HandleHeader() { type_ = nullptr; }

 private:
  const void* volatile type_;  // Volatile so that the destructor's store stays.
  const uint32_t generation_ = Process::generation();
};

// The base of the class `T` behind the C type `C`. `T::kNoun` names it in messages.
template <typename T, typename C>
class Handle : public HandleHeader {
 public:
  C* handle() { return reinterpret_cast<C*>(static_cast<HandleHeader*>(this)); }

  // Null unless it is a usable T.
  static T* find(C* handle) noexcept {
    auto* header = reinterpret_cast<HandleHeader*>(handle);
    return header && header->is(&kType) && !header->inherited() ? static_cast<T*>(header) : nullptr;
  }

  static T& from(C* handle) {
    T* object = find(handle);
    if (!object) [[unlikely]]
      refuse(reinterpret_cast<HandleHeader*>(handle));
    return *object;
  }

  static void retain_handle(C* handle) noexcept {
    if (T* object = find(handle)) object->retain();
  }

  static void release_handle(C* handle) noexcept {
    if (T* object = find(handle)) object->release();
  }

 protected:
  Handle() : HandleHeader(&kType) {}

 private:
  [[noreturn]] static void refuse(const HandleHeader* header) {
    if (!header) fail(KEEL_ERROR_INVALID_ARGUMENT, "the ", T::kNoun, " is null");
    if (!header->is(&kType)) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the handle given as the ", T::kNoun,
           " is of another type, or was released");
    }
    fail(KEEL_ERROR_FORKED, "the ", T::kNoun, " belongs to the process that forked this one");
  }

  static inline char kType = 0;
};

// Gives the caller the reference.
template <typename T>
auto* hand_over(Ref<T> object) {
  return object.leak()->handle();
}

}  // namespace keel::runtime

// Turns C handles into the runtime's objects, and back.
#pragma once

#include <cstdint>

#include "base/ref.h"
#include "runtime/boundary.h"
#include "runtime/debug.h"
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

  // The caller's own references are counted only for KEEL_DEBUG.
  bool is_held_by_caller() const { return callers_ > 0; }
  bool was_released() const { return callers_ < 0; }
  void count_caller(int change) {
    if (debug::on()) [[unlikely]] {
      if (callers_ < 0) callers_ = 0;
      if (callers_.fetch_add(change) == -change && !can_be_lent) callers_ = -1;
    }
  }

  // In debug.cc. Under KEEL_DEBUG, nothing is freed.
  static void operator delete(void* memory);
  static void operator delete(void* memory, std::align_val_t alignment);
  static void* operator new(size_t size);
  static void* operator new(size_t size, std::align_val_t alignment);

 protected:
  HandleHeader(const void* type, const char* noun) : type_(type) {
    if (debug::on()) [[unlikely]]
      debug::note_birth(*this, noun);
  }
  ~HandleHeader() {
    type_ = nullptr;
    if (debug::on()) [[unlikely]]
      debug::note_death(*this);
  }

  bool can_be_lent = false;  // So that it is usable with no reference of the caller's.

 private:
  const void* volatile type_;  // Volatile so that the destructor's store stays.
  const uint32_t generation_ = Process::generation();
  std::atomic<int32_t> callers_{0};  // -1 once the last has gone.
};

// The base of the class `T` behind the C type `C`. `T::kNoun` names it in messages.
template <typename T, typename C>
class Handle : public HandleHeader {
 public:
  C* handle() { return reinterpret_cast<C*>(static_cast<HandleHeader*>(this)); }

  // Null unless it is a usable T.
  static T* find(C* handle) noexcept {
    auto* header = reinterpret_cast<HandleHeader*>(handle);
    if (header && header->is(&kType) && !header->inherited() && !header->was_released()) [[likely]]
      return static_cast<T*>(header);
    if (header && debug::on()) debug::report_if_stale(header);
    return nullptr;
  }

  static T& from(C* handle) {
    T* object = find(handle);
    if (!object) [[unlikely]]
      refuse(reinterpret_cast<HandleHeader*>(handle));
    return *object;
  }

  // As `find`, for a retain or a release.
  static T* counted(C* handle, int change) noexcept {
    T* object = find(handle);
    if (object) object->count_caller(change);
    return object;
  }

  static void retain_handle(C* handle) noexcept {
    if (T* object = counted(handle, 1)) object->retain();
  }

  static void release_handle(C* handle) noexcept {
    if (T* object = counted(handle, -1)) object->release();
  }

 protected:
  Handle() : HandleHeader(&kType, T::kNoun) {}

 private:
  [[noreturn]] static void refuse(const HandleHeader* header) {
    if (!header) fail(KEEL_ERROR_INVALID_ARGUMENT, "the ", T::kNoun, " is null");
    if (!header->is(&kType) || header->was_released()) {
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
  object->count_caller(1);
  return object.leak()->handle();
}

}  // namespace keel::runtime

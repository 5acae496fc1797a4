// Turns C handles into the runtime's objects, and back.
//
// A handle points to a HandleHeader inside its object. The header starts with the object's type, so
// a handle of the wrong type, and most that were released, are refused with a message. So is one
// that a forked child has inherited, since the threads and vendor state behind it are gone.
#pragma once

#include <cstdint>

#include "runtime/object/base_names.h"
#include "runtime/object/boundary.h"
#include "runtime/object/debug.h"
#include "runtime/object/lock_order.h"

namespace keel::runtime {

class HandleHeader {
 public:
  HandleHeader(const HandleHeader&) = delete;

  bool is(const void* type) const { return type_ == type; }
  bool is_inherited() const { return generation_ != base::fork_generation(); }

  // Only KEEL_DEBUG counts the caller's references apart from Keel's own.
  bool was_released() const { return callers_.were_released(); }
  void count_caller(int change) {
    if (debug::on()) [[unlikely]]
      callers_.change(change, can_be_borrowed);
  }

  // Under KEEL_DEBUG the memory is never freed, so that a stale handle is always recognised.
  static void operator delete(void* memory);
  static void operator delete(void* memory, std::align_val_t alignment);
  static void* operator new(size_t size);
  static void* operator new(size_t size, std::align_val_t alignment);

 protected:
  HandleHeader(const void* type, const char* noun);
  ~HandleHeader() {
    type_ = nullptr;
    if (debug::on()) [[unlikely]]
      debug::note_destruction(this);
  }

  // The caller may use it without a reference of its own, as it does a queue's timeline.
  bool can_be_borrowed = false;

 private:
  const void* volatile type_;  // Volatile so that the destructor's store stays.
  const uint32_t generation_ = base::fork_generation();
  debug::CallerReferences callers_;
};

// The base of the class `T` behind the C type `C`. `T::kNoun` names it in messages.
template <typename T, typename C>
class Handle : public HandleHeader {
 public:
  // A type that depends on no thread and no vendor, such as a code object, sets this to true.
  static constexpr bool kSurvivesFork = false;

  C* handle() { return reinterpret_cast<C*>(static_cast<HandleHeader*>(this)); }

  // Null unless it is a usable T.
  static T* find(C* handle) noexcept {
    auto* header = reinterpret_cast<HandleHeader*>(handle);
    if (header && header->is(&kType) && (T::kSurvivesFork || !header->is_inherited()) &&
        !header->was_released()) [[likely]]
      return static_cast<T*>(header);
    if (header && debug::on()) debug::report_if_stale(header);
    return nullptr;
  }

  // Throws unless it is a usable T.
  static T& from(C* handle) {
    T* object = find(handle);
    if (!object) [[unlikely]]
      refuse(reinterpret_cast<HandleHeader*>(handle));
    return *object;
  }

  // As `find`, for a retain or a release.
  static T* find_and_count(C* handle, int change) noexcept {
    T* object = find(handle);
    if (object) object->count_caller(change);
    return object;
  }

  static void retain_handle(C* handle) noexcept {
    if (T* object = find_and_count(handle, 1)) object->retain();
  }

  static void release_handle(C* handle) noexcept {
    if (T* object = find_and_count(handle, -1)) object->release();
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

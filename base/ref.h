// Intrusive reference counting, for objects that are also C handles.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace keel::base {

// Starts with one reference.
class RefCounted {
 public:
  RefCounted() = default;
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }

  void release() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

  // Whether there is another reference besides the caller's.
  bool is_shared() const { return references_.load(std::memory_order_relaxed) > 1; }

  // For registries that point to objects without owning them. False once the last owner has left.
  bool try_retain() {
    uint64_t count = references_.load(std::memory_order_relaxed);
    while (count != 0 && !references_.compare_exchange_weak(count, count + 1)) {
    }
    return count != 0;
  }

 protected:
  virtual ~RefCounted() = default;

  // Called when the last reference goes.
  virtual void destroy() noexcept { delete this; }

 private:
  std::atomic<uint64_t> references_{1};
};

template <typename T>
class Ref {
 public:
  Ref() = default;
  // Adds a reference.
  explicit Ref(T* object) : object_(object) {
    if (object_) object_->retain();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(other.leak()) {}
  template <typename Derived>
  Ref(Ref<Derived> other) noexcept : object_(other.leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  // Takes over a reference that the caller holds.
  static Ref adopt(T* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }

  // Hands the reference to the caller.
  T* leak() { return std::exchange(object_, nullptr); }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <typename T, typename... Arguments>
Ref<T> make_ref(Arguments&&... arguments) {
  return Ref<T>::adopt(new T(std::forward<Arguments>(arguments)...));
}

}  // namespace keel::base

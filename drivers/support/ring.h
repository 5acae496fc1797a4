// A first-in, first-out list whose slots are reused, with whatever they still hold.
#pragma once

#include <algorithm>
#include <vector>

namespace keel::driver {

template <typename T>
class Ring {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  T& operator[](size_t index) { return slots_[(first_ + index) % slots_.size()]; }
  T& front() { return (*this)[0]; }
  T& back() { return (*this)[size_ - 1]; }

  // The slot that `push` will add. Invalidates references to the others.
  T& spare() {
    if (size_ == slots_.size()) {
      std::rotate(slots_.begin(), slots_.begin() + first_, slots_.end());
      first_ = 0;
      slots_.resize(std::max<size_t>(2 * size_, 2));
    }
    return (*this)[size_];
  }

  void push() { ++size_; }

  void pop() {
    // Starting over keeps to the slots that have been used before.
    first_ = --size_ == 0 ? 0 : (first_ + 1) % slots_.size();
  }

 private:
  std::vector<T> slots_;
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace keel::driver

// Strided arrays, as the library holds them once they are checked.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/failure.h"
#include "keel/primitives.h"

namespace keel::primitives {

// Throws the failure of a call into libkeel.
void check(keel_status_t status);

[[noreturn]] void refuse(const auto&... parts) {
  base::fail(KEEL_ERROR_INVALID_ARGUMENT, parts...);
}

struct Extent {
  int64_t size;
  int64_t stride;
};

using Shape = std::vector<int64_t>;

// "(2, 3)".
std::string to_text(const Shape& shape);

// The largest power of two, up to 16, that divides the number.
int64_t alignment_of(uint64_t number);

// Sizes, strides and the offset count elements.
struct Array {
  // Refuses an array that reaches outside its buffer. `what` names it.
  static Array checked(const keel_array_t& given, const char* what);
  // All of a buffer, in C order.
  static Array dense(keel_buffer_t* buffer, int64_t element_size, const Shape& shape);
  template <typename T>
  static Array of_value(const T& value) {
    return {.value = &value, .element_size = sizeof(T)};
  }

  Shape shape() const;
  int64_t count() const;
  bool is_dense() const;
  // The lowest offset of an element, and one past the highest.
  std::pair<int64_t, int64_t> bounds() const;
  bool overlaps(const Array& other) const;
  bool has_same_elements(const Array& other) const;

  keel_buffer_t* buffer = nullptr;
  const void* value = nullptr;
  int64_t element_size = 0;
  int64_t offset = 0;
  std::vector<Extent> axes;
  // Where the buffer starts. Two buffers can share memory, so overlaps are found by this. `block`
  // is zero, unless buffers have no addresses: it is then the vendor's allocation.
  uint64_t block = 0;
  uint64_t address = 0;
};

// Widens `shape` to what it and `other` broadcast to.
void broadcast(Shape& shape, const Array& other);

}  // namespace keel::primitives

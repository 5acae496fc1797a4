// Checked access to untrusted bytes.
#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>

#include "base/failure.h"
#include "codeobj/codeobj.h"
#include "codeobj/limits.h"

namespace keel::codeobj {

static_assert(std::endian::native == std::endian::little, "the formats are read in place");

[[noreturn]] void refuse(const auto&... parts) { base::fail(KEEL_ERROR_BAD_CODE_OBJECT, parts...); }

// Refuses a `count` of `what` that is above `limit`.
void check_limit(uint64_t count, uint64_t limit, std::string_view what);

// Refuses a range that leaves `bytes`. `what` names the range.
Bytes slice(Bytes bytes, uint64_t offset, uint64_t size, std::string_view what);

template <typename T>
T load(Bytes bytes, uint64_t offset, std::string_view what) {
  T value;
  std::memcpy(&value, slice(bytes, offset, sizeof(T), what).data(), sizeof(T));
  return value;
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// A name from a file, made short and safe for a message.
std::string quote(std::string_view name);

// Sizes come from files, so these stop at UINT64_MAX in place of wrapping around.
inline uint64_t add(uint64_t a, uint64_t b) { return a > UINT64_MAX - b ? UINT64_MAX : a + b; }

inline uint64_t multiply(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

inline uint64_t align_up(uint64_t value, uint64_t alignment) {
  return alignment == 0 ? value : add(value, (alignment - value % alignment) % alignment);
}

// Refuses a value that needs more than 32 bits.
uint32_t narrow(uint64_t value, std::string_view what);

// Keeps the time and memory that reading takes proportional to the size of what is read.
class Budget {
 public:
  explicit Budget(uint64_t size) : left_(limits::kWorkFloor + limits::kWorkFactor * size) {}

  void spend(uint64_t bytes) {
    if (bytes > left_) exhaust();
    left_ -= bytes;
  }

 private:
  [[noreturn]] void exhaust();

  uint64_t left_;
};

}  // namespace keel::codeobj

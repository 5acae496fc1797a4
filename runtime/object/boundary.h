// What every public C function does on the way in and out.
//
// Inside Keel, errors are exceptions, and `guard` turns them into a status and a message. The rest
// checks what the caller passes: pointers, indices, flags, and structs of other versions.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "base/failure.h"
#include "keel/buffer.h"
#include "keel/status.h"
#include "runtime/object/trace.h"

namespace keel::runtime {

// Makes `failure` the calling thread's message, and returns its status.
keel_status_t report(const base::Failure& failure) noexcept;
// The calling thread's message, or "".
const char* last_message() noexcept;
const char* status_name(keel_status_t status);

// Runs the body of a public function.
keel_status_t guard(auto&& body, const char* function = __builtin_FUNCTION()) noexcept {
  const trace::Call call(function);
  try {
    body();
    return KEEL_OK;
  } catch (...) {
    return report(base::current_failure());
  }
}

// Refuses a null pointer. `what` names the parameter.
template <typename T>
T& required(T* pointer, const char* what) {
  if (!pointer) base::fail(KEEL_ERROR_INVALID_ARGUMENT, what, " is null");
  return *pointer;
}

// Refuses a null `out`, and clears it so that a failing call leaves nothing behind.
template <typename T>
T& cleared(T* out) {
  return required(out, "the output pointer") = T{};
}

// Refuses a size that no version of the struct can have.
void check_struct_size(size_t size, size_t first_size, const char* what);

// Refuses fields from a later version that are set.
void check_later_fields(const void* bytes, size_t size, size_t known_size, const char* what);

// A struct's size in its first release. Specialise this here when the struct grows.
template <typename T>
inline constexpr size_t kFirstSize = sizeof(T);
template <>
inline constexpr size_t kFirstSize<keel_pool_statistics_t> =
    offsetof(keel_pool_statistics_t, pending_bytes);

template <typename T>
T read_any_version(const void* bytes, size_t size, const char* what) {
  if (size == sizeof(T)) [[likely]]
    return *static_cast<const T*>(bytes);
  check_struct_size(size, kFirstSize<T>, what);
  check_later_fields(bytes, size, sizeof(T), what);
  T copy{};
  std::memcpy(&copy, bytes, std::min(size, sizeof(T)));
  if constexpr (requires { copy.struct_size; }) copy.struct_size = sizeof(T);
  return copy;
}

// Copies a caller's struct, which may be of another version.
template <typename T>
T read_sized(const void* bytes, size_t size, const char* what) {
  T copy = read_any_version<T>(bytes, size, what);
  if constexpr (requires { copy.reserved; }) {
    if (copy.reserved != 0)
      base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the reserved field of ", what, " is not zero");
  }
  return copy;
}

template <typename T>
T read_struct(const T* given, const char* what) {
  return read_sized<T>(given, required(given, what).struct_size, what);
}

// As read_struct, where null means all defaults.
template <typename T>
T read_optional_struct(const T* given, const char* what) {
  return given ? read_struct(given, what) : T{};
}

// Fills as much of a caller's struct as both versions have, and sets its size to that.
template <typename T>
[[gnu::always_inline]] inline void write_struct(T* out, T value, const char* what) {
  check_struct_size(required(out, what).struct_size, kFirstSize<T>, what);
  value.struct_size = std::min<size_t>(out->struct_size, sizeof(T));
  if (value.struct_size == sizeof(T)) {
    *out = value;  // The quick case: bindings ask for parameters at each launch.
  } else {
    const T whole = value;
    std::memcpy(out, &whole, whole.struct_size);
  }
}

// Refuses an index past the end of a list of `what`.
inline void check_index(uint64_t index, size_t count, const char* what) {
  if (index >= count) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "there is no ", what, " ", index, ": the count is ",
               count);
  }
}

inline void check_flags(uint64_t flags, uint64_t known, const char* what) {
  if (flags & ~known) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, what, " has unknown flags ", base::hex(flags & ~known));
  }
}

}  // namespace keel::runtime

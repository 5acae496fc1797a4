// What every public C function does on the way in and out.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "base/failure.h"
#include "keel/status.h"
#include "runtime/trace.h"

namespace keel::runtime {

// Makes `failure` the calling thread's message, and returns its status.
keel_status_t report(const base::Failure& failure) noexcept;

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

// Refuses a size that no version of the struct had, and fields from a later version that are set.
void check_struct(const void* bytes, size_t size, size_t first_size, size_t known_size,
                  const char* what);

// Copies a caller's struct, which may be of another version. `first_size` is the struct's size in
// the first release: once a struct has grown, its readers must pass it.
template <typename T>
T read_sized(const void* bytes, size_t size, const char* what, size_t first_size = sizeof(T)) {
  if (size == sizeof(T)) [[likely]]
    return *static_cast<const T*>(bytes);
  check_struct(bytes, size, first_size, sizeof(T), what);
  T copy{};
  std::memcpy(&copy, bytes, std::min(size, sizeof(T)));
  return copy;
}

template <typename T>
T read_struct(const T* given, const char* what, size_t first_size = sizeof(T)) {
  return read_sized<T>(given, required(given, what).struct_size, what, first_size);
}

// As read_struct, where null means all defaults.
template <typename T>
T read_optional_struct(const T* given, const char* what, size_t first_size = sizeof(T)) {
  return given ? read_struct(given, what, first_size) : T{};
}

// Fills as much of a caller's struct as both versions have, and sets its size to that.
template <typename T>
void write_struct(T* out, T value, const char* what, size_t first_size = sizeof(T)) {
  const size_t size = std::min<size_t>(required(out, what).struct_size, sizeof(T));
  check_struct(out, size, first_size, sizeof(T), what);
  value.struct_size = size;
  std::memcpy(out, &value, size);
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

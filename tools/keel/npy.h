// NumPy's .npy files.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

#include "keel/signature.h"

namespace keel::tool {

struct Array {
  std::string header;  // All that comes before the data.
  uint64_t size = 0;   // Of the data.
  // A regular file stays open, with the data unread. From anything else, such as a pipe, it is
  // here.
  std::shared_ptr<FILE> file;
  std::string data;
  keel_scalar_type_t type = KEEL_SCALAR_UNKNOWN;
};

// Takes arrays of little-endian numbers, or of NumPy's untyped bytes, in C order. Throws, naming
// the path and the cause.
Array read_npy(const std::string& path);

// With no data. `type` is NumPy's letter: 'i', 'u' or 'f'.
Array make_array(char type, uint32_t element_size, uint64_t count);

}  // namespace keel::tool

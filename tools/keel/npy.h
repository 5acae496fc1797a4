// NumPy's .npy files.
#pragma once

#include <cstdint>
#include <string>

#include "keel/signature.h"

namespace keel::tool {

struct Array {
  std::string header;  // All that comes before the data.
  std::string data;
  keel_scalar_type_t type = KEEL_SCALAR_UNKNOWN;
};

// Takes arrays of little-endian numbers, or of NumPy's untyped bytes, in C order. Throws, naming
// the path and the cause.
Array read_npy(const std::string& path);

// Of zeros. `type` is NumPy's letter: 'i', 'u' or 'f'.
Array make_array(char type, uint32_t element_size, uint64_t count);

}  // namespace keel::tool

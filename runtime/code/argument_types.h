// Which typed arguments a parameter takes. An argument may tell its keel_scalar_type_t, and is then
// refused where the kernel would read its bits as other numbers. The rule is here once, for every
// language and for `keel run`.
#pragma once

#include "base/scalar_types.h"
#include "codeobj/codeobj.h"

namespace keel::runtime {

inline bool is_float(keel_scalar_type_t type) {
  return base::kScalarTypes[type].kind == KEEL_VALUE_FLOAT;
}

// Many compilers lack 16-bit floats, so their bits travel as integers, in either direction.
inline bool takes_data_of(const codeobj::Parameter& parameter, keel_scalar_type_t given) {
  const keel_scalar_type_t wanted = parameter.pointee;
  if (given == KEEL_SCALAR_UNKNOWN || wanted == KEEL_SCALAR_UNKNOWN || given == wanted) return true;
  if (wanted == KEEL_SCALAR_INT8 || wanted == KEEL_SCALAR_UINT8) return true;
  const uint32_t size = base::kScalarTypes[wanted].size;
  if (size != base::kScalarTypes[given].size) return false;
  const int floats = is_float(given) + is_float(wanted);
  return floats == 0 || (floats == 1 && size == 2);
}

// The value's size is checked apart.
inline bool takes_value_of(const codeobj::Parameter& parameter, keel_scalar_type_t given) {
  if (given == KEEL_SCALAR_UNKNOWN) return true;
  if (parameter.kind == KEEL_PARAMETER_BUFFER) return !is_float(given);
  if (parameter.type == KEEL_VALUE_UNKNOWN || parameter.type == KEEL_VALUE_COMPOSITE) return true;
  const bool wants_float = parameter.type == KEEL_VALUE_FLOAT;
  if (parameter.size == 2 && base::kScalarTypes[given].size == 2)
    return !wants_float || given != KEEL_SCALAR_BFLOAT16;
  return wants_float == is_float(given);
}

// A bit for each type that `takes`, one of the two above, accepts.
uint16_t accepted_types(const codeobj::Parameter& parameter, auto takes) {
  static_assert(base::kScalarTypes.size() <= 16);
  uint16_t bits = 0;
  for (keel_scalar_type_t type = 0; type < base::kScalarTypes.size(); ++type)
    bits |= takes(parameter, type) << type;
  return bits;
}

}  // namespace keel::runtime

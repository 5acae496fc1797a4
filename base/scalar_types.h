// The names and sizes of keel_scalar_type_t, for the library and the command.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "keel/signature.h"

namespace keel::base {

struct ScalarType {
  const char* name;  // NumPy's.
  keel_value_type_t kind;
  uint32_t size;
};

// By keel_scalar_type_t.
inline constexpr auto kScalarTypes = std::to_array<ScalarType>({
    {"unknown", KEEL_VALUE_UNKNOWN, 0},
    {"bool", KEEL_VALUE_INTEGER, 1},
    {"int8", KEEL_VALUE_SIGNED, 1},
    {"uint8", KEEL_VALUE_UNSIGNED, 1},
    {"int16", KEEL_VALUE_SIGNED, 2},
    {"uint16", KEEL_VALUE_UNSIGNED, 2},
    {"int32", KEEL_VALUE_SIGNED, 4},
    {"uint32", KEEL_VALUE_UNSIGNED, 4},
    {"int64", KEEL_VALUE_SIGNED, 8},
    {"uint64", KEEL_VALUE_UNSIGNED, 8},
    {"float16", KEEL_VALUE_FLOAT, 2},
    {"float32", KEEL_VALUE_FLOAT, 4},
    {"float64", KEEL_VALUE_FLOAT, 8},
    {"bfloat16", KEEL_VALUE_FLOAT, 2},
});

// These two give KEEL_SCALAR_UNKNOWN if there is no such type.
inline keel_scalar_type_t scalar_type_named(std::string_view name) {
  const auto* found = std::ranges::find(kScalarTypes, name, &ScalarType::name);
  return found == kScalarTypes.end() ? 0 : found - kScalarTypes.begin();
}

inline keel_scalar_type_t scalar_type_of(keel_value_type_t kind, uint64_t size) {
  const auto* found = std::ranges::find_if(
      kScalarTypes, [&](const ScalarType& type) { return type.kind == kind && type.size == size; });
  return found == kScalarTypes.end() ? 0 : found - kScalarTypes.begin();
}

}  // namespace keel::base

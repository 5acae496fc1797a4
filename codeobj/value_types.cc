#include "codeobj/value_types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "base/scalar_types.h"

namespace keel::codeobj {
namespace {

// By keel_value_type_t.
constexpr std::array<std::string_view, 6> kWords = {"unknown", "signed", "unsigned",
                                                    "integer", "float",  "composite"};

// A scalar or a vector.
struct Number {
  keel_scalar_type_t scalar = KEEL_SCALAR_UNKNOWN;
  uint32_t lanes = 1;
};

Number opencl_number(std::string_view name) {
  // From KEEL_SCALAR_BOOL on.
  constexpr std::array<std::string_view, 12> kScalars = {"bool",   "char", "uchar", "short",
                                                         "ushort", "int",  "uint",  "long",
                                                         "ulong",  "half", "float", "double"};
  for (uint32_t index = 0; index < kScalars.size(); ++index) {
    if (!name.starts_with(kScalars[index])) continue;
    const std::string_view rest = name.substr(kScalars[index].size());
    if (rest.empty()) return {KEEL_SCALAR_BOOL + index};
    // Only these names are the language's: "int32" or "uint16_t" would be a typedef.
    for (const uint32_t lanes : {2, 3, 4, 8, 16}) {
      if (rest == std::to_string(lanes)) return {KEEL_SCALAR_BOOL + index, lanes};
    }
  }
  return {};
}

}  // namespace

keel_value_type_t opencl_value_type(std::string_view name) {
  if (name.ends_with('*')) return KEEL_VALUE_UNKNOWN;
  const Number number = opencl_number(name);
  if (number.lanes > 1 || name.starts_with("struct ") || name.starts_with("union "))
    return KEEL_VALUE_COMPOSITE;
  return base::kScalarTypes[number.scalar].kind;
}

std::optional<uint32_t> opencl_value_size(std::string_view name) {
  const Number number = opencl_number(name);
  if (number.scalar == KEEL_SCALAR_UNKNOWN) return std::nullopt;
  return base::kScalarTypes[number.scalar].size * std::bit_ceil(number.lanes);
}

// Clang writes a pointer to an array as "float[4]*", and one to a vector also as
// "float __attribute__((ext_vector_type(4)))*".
keel_scalar_type_t opencl_pointee(std::string_view name) {
  if (std::ranges::count(name, '*') != 1) return KEEL_SCALAR_UNKNOWN;
  return opencl_number(name.substr(0, name.find_first_of(" [*"))).scalar;
}

keel_scalar_type_t cpp_scalar_type(std::string_view name) {
  if (name == "__half" || name == "__half2" || name == "_Float16") return KEEL_SCALAR_FLOAT16;
  if (name == "__nv_bfloat16" || name == "__nv_bfloat162") return KEEL_SCALAR_BFLOAT16;
  constexpr std::string_view kHipVector = "HIP_vector_type<";
  const size_t comma = name.find(',');
  if (name.starts_with(kHipVector) && name.find_first_of("12348", comma) <= comma + 2)
    return cpp_scalar_type(name.substr(kHipVector.size(), comma - kHipVector.size()));
  // The rest differ from OpenCL C's names only in these ways.
  std::string word(name);
  for (const auto& [from, to] : {std::pair<std::string_view, const char*>{"unsigned ", "u"},
                                 {"signed ", ""},
                                 {"long long", "long"},
                                 {"longlong", "long"},
                                 {"4_16a", "4"},
                                 {"4_32a", "4"}}) {
    if (const size_t at = word.find(from); at != word.npos) word.replace(at, from.size(), to);
  }
  if (word.ends_with('1')) word.pop_back();
  return word.starts_with("half") ? uint32_t{KEEL_SCALAR_UNKNOWN} : opencl_number(word).scalar;
}

std::string_view value_type_word(keel_value_type_t type) { return kWords.at(type); }

keel_value_type_t value_type_of_word(std::string_view word) {
  const auto* found = std::ranges::find(kWords, word);
  return found == kWords.end() ? keel_value_type_t{KEEL_VALUE_UNKNOWN} : found - kWords.begin();
}

}  // namespace keel::codeobj

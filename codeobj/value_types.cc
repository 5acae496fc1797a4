#include "codeobj/value_types.h"

#include <algorithm>
#include <array>

namespace keel::codeobj {
namespace {

// By keel_value_type_t.
constexpr std::array<std::string_view, 6> kWords = {"unknown", "signed", "unsigned",
                                                    "integer", "float",  "composite"};

keel_value_type_t scalar_type(std::string_view name) {
  if (name == "half" || name == "float" || name == "double") return KEEL_VALUE_FLOAT;
  const bool is_unsigned = name.starts_with('u');
  name.remove_prefix(is_unsigned);
  if (name != "char" && name != "short" && name != "int" && name != "long")
    return KEEL_VALUE_UNKNOWN;
  return is_unsigned ? KEEL_VALUE_UNSIGNED : KEEL_VALUE_SIGNED;
}

}  // namespace

keel_value_type_t opencl_value_type(std::string_view name) {
  if (name.ends_with('*')) return KEEL_VALUE_UNKNOWN;
  if (name.starts_with("struct ") || name.starts_with("union ")) return KEEL_VALUE_COMPOSITE;
  for (const std::string_view lanes : {"2", "3", "4", "8", "16"}) {
    // Only these names are the language's: "int32" or "uint16_t" would be a typedef.
    if (name.ends_with(lanes) && scalar_type(name.substr(0, name.size() - lanes.size())))
      return KEEL_VALUE_COMPOSITE;
  }
  return scalar_type(name);
}

std::string_view value_type_word(keel_value_type_t type) { return kWords.at(type); }

keel_value_type_t value_type_of_word(std::string_view word) {
  const auto* found = std::ranges::find(kWords, word);
  return found == kWords.end() ? keel_value_type_t{KEEL_VALUE_UNKNOWN} : found - kWords.begin();
}

}  // namespace keel::codeobj

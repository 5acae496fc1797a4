// Reads environment variables.
#pragma once

#include <cstdlib>
#include <string_view>

#include "base/failure.h"

namespace keel::base {

// Null if it is unset or empty.
inline const char* text_setting(const char* name) {
  const char* value = std::getenv(name);
  return value && *value ? value : nullptr;
}

// For what is on unless the variable is 0.
inline bool switch_setting(const char* name) {
  const char* text = text_setting(name);
  const std::string_view value = text ? text : "1";
  if (value != "0" && value != "1") {
    fail(KEEL_ERROR_INVALID_ARGUMENT, name, " is \"", value, "\". Set it to 0 or 1.");
  }
  return value == "1";
}

}  // namespace keel::base

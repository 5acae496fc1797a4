// The kernel arguments on the command line of `keel run`.
#pragma once

#include <string>
#include <vector>

#include "keel/operation.h"

namespace keel::tool {

struct RunArgument {
  // Throws a UsageError that quotes `text`.
  explicit RunArgument(const std::string& text);

  keel_argument_kind_t kind = KEEL_ARGUMENT_BUFFER;
  uint64_t bits = 0;   // Of a value.
  uint64_t size = 0;   // Of a value, of local memory, or of one element of an output.
  char type = 0;       // Of a value or an output: 'i', 'u' or 'f'.
  uint64_t count = 0;  // Of an output.
  std::string input;
  std::string output;
};

// "4096", or "64,64", or three numbers. `option` names it in the error.
std::vector<uint32_t> parse_dimensions(const std::string& text, const char* option);

}  // namespace keel::tool

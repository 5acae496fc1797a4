// Writes lines for a C preprocessor, in which the user's text stays text.
#pragma once

#include "base/text.h"
#include "compiler/source.h"

namespace keel::compiler {

inline std::string line_directive(size_t line, std::string name) {
  replace_all(name, "\\", "\\\\");
  replace_all(name, "\"", "\\\"");
  replace_all(name, "\n", "\\n");
  replace_all(name, "\r", "\\r");
  return base::concat("#line ", line, " \"", name, "\"\n");
}

// For the options -D and -U.
inline std::string macro_directives(const Strings& macros) {
  std::string lines;
  for (std::string macro : macros) {
    const size_t equals = macro.find('=');
    const bool defines = macro.starts_with("-D");
    if (equals != macro.npos) macro[equals] = ' ';
    // The empty line ends a value that has a backslash last.
    lines += base::concat(defines ? "#define " : "#undef ", macro.substr(2),
                          defines && equals == macro.npos ? " 1\n\n" : "\n\n");
  }
  return lines;
}

}  // namespace keel::compiler

// Calls NVRTC, which is a library, and is opened when it is first needed.
#pragma once

#include "compiler/routes.h"

namespace keel::compiler {

struct Compiled {
  std::string ptx;
  std::string cubin;  // Only for a real architecture.
  std::string log;
};

// Compiles `text` under the source's name. It can include <keel/kernel.h>.
Compiled run_nvrtc(const Compilation& compilation, const std::string& text, const Strings& options);

// Compiles again, to PTX with debug information. Some code compiles only when it is optimised, so
// that is the second try. If both fail, the signatures stay as the PTX has them, and the log says
// so. `options` start with -arch.
Signatures compile_signatures(const Compilation& compilation, const std::string& text,
                              Strings options, std::string& log);

}  // namespace keel::compiler

// Calls NVRTC, which is a library, and is opened when it is first needed.
#pragma once

#include <functional>

#include "compiler/routes.h"

namespace keel::compiler {

struct Compiled {
  // Refuses a name that turned out to be no kernel's.
  void add_symbol(const std::string& name, std::string_view symbol);

  std::string ptx;
  std::string cubin;  // Only for a real architecture.
  std::string log;
  Strings symbols;  // Of the source's `kernels`.
  std::optional<Strings> files_read;
};

// Compiles `text` under the source's name. It can include <keel/kernel.h>.
Compiled run_nvrtc(const Compilation& compilation, const std::string& text, const Strings& options);

// Compiles again, to PTX with debug information. Some code compiles only when it is optimised, so
// that is the second try. If both fail, the signatures stay as the PTX has them, and the log says
// so. `options` start with -arch.
Signatures compile_signatures(const Compilation& compilation, const std::string& text,
                              Strings options, std::string& log);

// The same with another compiler, which gives the PTX for the options that it is called with.
Signatures compile_signatures(const std::function<std::string(const Strings&)>& compile,
                              Strings options, std::string& log);

}  // namespace keel::compiler

// A preprocessor for C99, with the common extensions. NVRTC does not give out its own results.
//
// Pragmas that change what the code means stay among the tokens, each as one kPragma:
//
//   "unroll"                       followed by its count in parentheses, which may be empty
//   "contract on", "contract off"  for FP_CONTRACT
#pragma once

#include "compiler/source.h"
#include "compiler/without_clang/tokens.h"

namespace keel::compiler::without_clang {

struct Preprocessed {
  Tokens tokens;         // The last is a kEnd.
  size_t first_own = 0;  // The tokens before this one come from the prelude.
  std::string log;
  Strings files_read;
};

// `prelude` comes first, then the source's options -D and -U, and then its text.
Preprocessed preprocess(View prelude, const Source& source, Texts& texts);

}  // namespace keel::compiler::without_clang

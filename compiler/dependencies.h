// Reads the list of files that a compiler says it read.
#pragma once

#include "compiler/source.h"

namespace keel::compiler {

// The prerequisites of the first rule in what `-MD -MF` writes, with Make's escapes undone.
// Clang writes a backslash in a name as a slash. Such a name then leads to no file, which keeps the
// product out of the cache.
Strings read_dependency_file(std::string_view make_rule);

}  // namespace keel::compiler

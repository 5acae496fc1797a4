// Lists the files that a compiler read.
#pragma once

#include "compiler/source.h"

namespace keel::compiler {

// The prerequisites of the first rule in what `-MD -MF` writes, with Make's escapes undone.
// Clang writes a backslash in a name as a slash. Such a name then leads to no file, which keeps the
// product out of the cache.
Strings read_dependency_file(std::string_view make_rule);

// For NVRTC, which does not say what it read: every file that an #include could name, in any branch
// and in any order of search. Empty if a macro names one, outside the `system_folders`.
std::optional<Strings> files_within_reach(const Source& source, const Strings& system_folders);

}  // namespace keel::compiler

// Makes one text of a source and the files that it includes, for an OpenCL vendor's compiler.
#pragma once

#include "compiler/source.h"

namespace keel::compiler {

struct Flattened {
  // Has the source's macros at its head, and #line marks that name the original lines.
  std::string text;
  // What the vendor's compiler needs, besides the source's own options, to find an include that
  // could not be made a part of the text. Usually nothing.
  Strings options;
  // As in Product. There is no list if an include could not be resolved.
  std::optional<Strings> files_read;
};

Flattened flatten(const Source& source);

}  // namespace keel::compiler

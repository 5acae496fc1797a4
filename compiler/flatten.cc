#include "compiler/flatten.h"

#include "compiler/files.h"

namespace keel::compiler {

Flattened flatten(const Source& source) {
  Flattened result{source.flattened()};
  if (!source.fingerprint().empty()) return result;
  for (const std::string& folder : source.folders)
    result.options.push_back("-I" + real_path(folder));
  return result;
}

}  // namespace keel::compiler

// Most projects build their GLSL with glslc, whose options are not those of glslang.
#pragma once

#include "compiler/source.h"

namespace keel::compiler {

// Spells glslc's options as glslang's. Any other passes unchanged, so glslang's own work too.
Strings to_glslang_options(const Strings& options);

}  // namespace keel::compiler

// Lavapipe has room for the masks of 80 nested conditions, and ignores any further ones.
//
// Mesa also makes conditions out of jumps: what follows an early `return` or `continue`, or an
// early `break` from a switch, goes into the other branch. It does the same for the exits of a loop
// that it unrolls, and for those that come before an exit which is sure to be taken. Mesa
// may learn that from the values of variables, so where it could matter they are hidden from it.
#pragma once

#include "codeobj/spirv_editor.h"

namespace keel::vulkan {

// Keeps Mesa from nesting the exits of loops that can go round again, and refuses a shader that
// still nests too deep.
void limit_nesting(codeobj::SpirvEditor& editor);

}  // namespace keel::vulkan

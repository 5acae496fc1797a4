// Mends two faults in the code that older versions of lavapipe write. No shader can avoid them, and
// no setting lifts them. But lavapipe writes its code through LLVM's C API, so Keel steps into two
// of those calls.
//
// - Each subgroup gets 65,535 rounds for all its loops, and then leaves every loop without a word.
//   Keel writes a check that the shader's own conditions decide.
// - A constant zero is taken to make a product zero and to leave a sum as it is, whatever float
//   controls the shader has. Keel hides such zeros until LLVM, which knows better, sees them.
#pragma once

namespace keel::vulkan {

// Call once lavapipe is loaded, and before a device of it is opened. It changes nothing in a
// version that has no limit on loops, or that has its LLVM linked in.
void mend_lavapipe_code();

}  // namespace keel::vulkan

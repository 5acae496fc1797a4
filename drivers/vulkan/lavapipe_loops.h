// Lets loops run to their ends on the versions of lavapipe that cut them short.
//
// Those give each subgroup 65,535 rounds for all its loops, and then leave every loop without a
// word. No shader can avoid that, and no setting lifts it. But lavapipe writes the check through
// LLVM's C API, so Keel steps into that one call and writes a check that the shader's own
// conditions decide.
#pragma once

namespace keel::vulkan {

// Call once lavapipe is loaded, and before a device of it is opened. It changes nothing in a
// version that has no such limit, or that has its LLVM linked in.
void lift_lavapipe_loop_limit();

}  // namespace keel::vulkan

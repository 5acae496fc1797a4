// From 6.3 on, ROCr has libhsakmt linked into it, but still loads libdrm_amdgpu. The simulator is
// then loaded in place of that, and makes each of ROCr's own hsaKmt functions jump to its
// counterpart here. It finds them in ROCr's symbol table, so the library must not be stripped.
#pragma once

#include <cstdint>

namespace keel::amd_gpu {

// Whether that was done in this process.
bool replaces_static_thunk();

// Makes the function at `from` jump to `to`. No thread may be running code in its page.
void write_jump(uint64_t from, void* to);

}  // namespace keel::amd_gpu

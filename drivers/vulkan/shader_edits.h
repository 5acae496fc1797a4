// Changes to a shader that give Keel's promises on any device. For those that only work round a
// vendor's bugs, see mesa_shaders.h.
#pragma once

#include <array>

#include "codeobj/spirv_editor.h"
#include "drivers/vulkan/physical.h"

namespace keel::vulkan {

// Makes the push constants a uniform buffer in set 0, with the same layout. Gives its binding.
uint32_t move_push_constants_to_buffer(codeobj::SpirvEditor& editor);

// Asks for all of IEEE 754's behaviour that the device has, for each width that the shader uses.
// Without that, a vendor may assume that there is no infinity, NaN or -0, and flush subnormals.
void ask_for_ieee_arithmetic(const Physical& physical, codeobj::SpirvEditor& editor);

// Makes a workgroup of `size` one row, while the shader sees the same ids and sizes as before.
// A device may start a new subgroup with each row, and OpenCL C wants all but the last to be full.
void flatten_workgroup(const std::array<uint32_t, 3>& size, codeobj::SpirvEditor& editor);

}  // namespace keel::vulkan

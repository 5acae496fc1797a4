// The readers of single images. `describe` gives format, target and version from the header alone.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::codeobj {

constexpr uint32_t kWarpSize = 32;  // On every NVIDIA GPU.

// For any image.
Image describe(Bytes image);

// Without a byte-order mark and final zero bytes.
Bytes trim_ptx(Bytes text);
bool is_ptx(Bytes text);
Image describe_ptx(Bytes text);
Contents read_ptx(Bytes text);

Image describe_cubin(Bytes image);
Contents read_cubin(Bytes image);

Image describe_amdgpu(Bytes image);
Contents read_amdgpu(Bytes image);

Image describe_spirv(Bytes image);
Contents read_spirv(Bytes image, std::span<const SpecializationValue> values = {});
// The length of the module that `bytes` start with, where other data may follow it.
size_t spirv_extent(Bytes bytes);

}  // namespace keel::codeobj

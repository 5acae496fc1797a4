// Device memory from HIP's allocator, for a process that has loaded HIP.
//
// HIP copies between ordinary host memory and memory that it did not allocate with the CPU, which
// crashes if the host cannot reach the GPU's memory. It has no call that tells it of such memory.
// So on a GPU without a large BAR, Keel lets HIP allocate, which gives memory from the same pool.
// Memory that can come only from ROCr is not lent while HIP is loaded: see Memory::check_lendable.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "base/loaded_library.h"

namespace keel::hsa {

// Empty unless something else has loaded it.
std::optional<base::LoadedLibrary> find_hip();

// Null if HIP is not loaded, does not see the GPU with this physical id, or has no memory. Dropping
// the result waits for HIP's work on that GPU.
std::shared_ptr<void> allocate_through_hip(std::string_view physical_id, uint64_t size);

}  // namespace keel::hsa

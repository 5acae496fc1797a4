// Checks a launch's arguments against what the code object tells of the parameters, and packs them.
//
// Values of 4 or 8 bytes and plain device buffers take a quick path, through the slots that were
// laid out when the kernel was made. Anything else, and every error, takes the general path.
#pragma once

#include "keel/operation.h"
#include "runtime/code/module.h"
#include "runtime/command/work.h"

namespace keel::runtime {

keel_argument_t read_argument(const keel_launch_t& desc, uint32_t index);

// The dynamic local memory, and the local arguments that follow it in one block.
uint64_t local_block_bytes(const keel_launch_t& desc, const Variant& variant);

// Fills `work` with the arguments of `desc`. With services, the last is left for `give_services`.
void record_arguments(const keel_launch_t& desc, const Module& module, const Variant& variant,
                      bool has_services, Work& work);
// The `size` bytes from `offset` are the memory that keel/kernel.h describes.
void give_services(Work& work, const Allocation& memory, uint64_t offset, uint64_t size) noexcept;

}  // namespace keel::runtime

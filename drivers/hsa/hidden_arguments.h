// The arguments that a kernel takes from its runtime, after the caller's. LLVM's AMDGPU user guide
// lists them, and the code object's metadata tells which ones a kernel uses.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "codeobj/codeobj.h"
#include "drivers/hsa/hostcall.h"
#include "drivers/hsa/kernarg.h"

namespace keel::hsa {

class HiddenArguments {
 public:
  // Sets up the services that the kernel takes. Refuses one that it needs and cannot have.
  HiddenArguments(Device& device, const codeobj::Kernel& kernel);

  // `block` has been cleared, and comes from `kernarg`. The launch is for `queue`.
  void write(std::byte* block, const keel_driver_launch_t& launch, KernargRing& kernarg,
             const hsa_queue_t* queue) const {
    if (!slots_.empty()) write_slots(block, launch, kernarg, queue);
  }

 private:
  struct Slot {
    uint32_t offset;
    uint32_t size;
    size_t kind;  // An index into kKinds.
  };

  void write_slots(std::byte* block, const keel_driver_launch_t& launch, KernargRing& kernarg,
                   const hsa_queue_t* queue) const;

  std::vector<Slot> slots_;  // Of those that are not zero.
  std::shared_ptr<Hostcalls> hostcalls_;
  uint64_t hostcall_buffer_ = 0;
  uint64_t heap_ = 0;
};

// Writes a number of up to 8 bytes into a block of arguments.
void store_argument(std::byte* slot, uint64_t value, uint32_t size);

}  // namespace keel::hsa

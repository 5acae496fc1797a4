// Runs the grid of one kernel dispatch packet, a workgroup at a time.
#pragma once

#include <hsa/amd_hsa_queue.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include "tests/support/amd_gpu/gfx90a/instruction.h"

namespace keel::amd_gpu::gfx90a {

// As LLVM's "User Guide for AMDGPU Backend" gives it.
struct KernelDescriptor {
  uint32_t local_size;
  uint32_t scratch_size;
  uint32_t kernarg_size;
  uint32_t reserved0;
  int64_t entry_offset;
  uint32_t reserved1[5];
  uint32_t resources3;
  uint32_t resources1;
  uint32_t resources2;
  uint16_t properties;
  uint16_t reserved2[3];
};
static_assert(sizeof(KernelDescriptor) == 64);

// What ROCr has given the queue so far.
uint64_t scratch_bytes_per_wave(const amd_queue_t& queue);

class Dispatch {
 public:
  // `packet` is the one in the ring. Throws QueueError or MemoryFault where hardware refuses it.
  Dispatch(AddressSpace& space, uint32_t node, const amd_queue_t& queue,
           const hsa_kernel_dispatch_packet_t& packet, uint64_t index);

  // Runs some thousands of instructions. True once the grid is done. Throws as above.
  bool run_slice();

  // False for ROCr's own kernels: their code follows a 256-byte header that states no arguments.
  bool compiled() const { return descriptor_.kernarg_size != 0 || descriptor_.entry_offset != 256; }
  Footprint& footprint() { return memory_.footprint; }

 private:
  struct Decoded {
    Instruction instruction;
    uint64_t address = 0;
    Decoded* successor = nullptr;  // What ran after it last time.
  };

  void check_packet() const;
  void start_workgroup();
  void start_wave(uint32_t number, const std::array<uint32_t, 3>& group,
                  const std::array<uint32_t, 3>& size);
  // Returns how many instructions it ran.
  uint32_t run_wave(Wave& wave);
  Decoded& fetch(uint64_t address);

  GlobalMemory memory_;
  const amd_queue_t& queue_;
  const hsa_kernel_dispatch_packet_t packet_;
  const uint64_t packet_address_;
  const uint64_t index_;
  KernelDescriptor descriptor_;
  std::array<uint32_t, 3> grid_;
  std::array<uint32_t, 3> workgroup_size_;
  std::array<uint64_t, 3> group_count_;
  uint64_t groups_left_ = 0;
  std::unique_ptr<Wave[]> waves_;
  uint32_t wave_count_ = 0;  // Of the workgroup that is running.
  std::vector<uint32_t> local_;
  std::unordered_map<uint64_t, Decoded> code_;
};

}  // namespace keel::amd_gpu::gfx90a

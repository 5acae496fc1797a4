// Runs the grid of one kernel dispatch packet, a workgroup at a time. Only on the cooperative queue
// does another one start while a running one waits.
#pragma once

#include <hsa/amd_hsa_queue.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include "tests/support/amd_gpu/cdna/instruction.h"
#include "tests/support/amd_gpu/machine.h"

namespace keel::amd_gpu::cdna {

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
  uint16_t preload;  // The words of arguments that start in registers, and the first of them.
  uint32_t reserved2;
};
static_assert(sizeof(KernelDescriptor) == 64);

// ROCr brings code to a GPU with a kernel of its own. So on a chip whose kernels do not run, no
// descriptor arrives, and each kernel is taken to have 16 bytes of arguments.
KernelDescriptor read_descriptor(const std::byte* bytes, const Chip& chip);

// What ROCr has given the queue so far.
uint64_t scratch_bytes_per_wave(const amd_queue_t& queue);

class Dispatch {
 public:
  // `packet` is the one in the ring. Throws QueueError or MemoryFault where hardware refuses it.
  // `grid_barrier` is null but on the cooperative queue.
  Dispatch(Machine& machine, uint32_t node, const amd_queue_t& queue,
           const hsa_kernel_dispatch_packet_t& packet, uint64_t index, GridBarrier* grid_barrier);

  // Runs some thousands of instructions. True once the grid is done. Throws as above.
  bool run_slice();

  // False for ROCr's own kernels: their code follows a 256-byte header that states no arguments.
  bool compiled() const { return descriptor_.kernarg_size != 0 || descriptor_.entry_offset != 256; }
  uint32_t preloaded_words() const { return bits(descriptor_.preload, 0, 7); }
  Footprint& footprint() { return memory_.footprint; }

 private:
  struct Decoded {
    Instruction instruction;
    uint64_t address = 0;
    Decoded* successor = nullptr;  // What ran after it last time.
  };

  // A workgroup's place on the GPU.
  struct Slot {
    std::unique_ptr<Wave[]> storage;
    std::span<Wave> waves;  // Empty once they have ended.
    std::vector<uint32_t> local;
    uint32_t first_wave = 0;  // Among those of all slots.
  };

  void check_packet() const;
  void add_slot();
  void start_workgroup(Slot& slot);
  void start_wave(Slot& slot, uint32_t number, const std::array<uint32_t, 3>& group,
                  const std::array<uint32_t, 3>& size);
  void set_user_registers(Wave& wave);
  // These two return how many instructions they ran.
  uint32_t run_workgroup(Slot& slot);
  uint32_t run_wave(Wave& wave);
  Decoded& fetch(uint64_t address);

  const bool cdna3_;
  GridBarrier* const grid_barrier_;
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
  std::vector<Slot> slots_;
  bool some_wave_waits_ = false;  // For the host or for another workgroup.
  std::unordered_map<uint64_t, Decoded> code_;
};

}  // namespace keel::amd_gpu::cdna

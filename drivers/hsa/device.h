// One GPU agent, with the host's memory pools that are nearest to it.
#pragma once

#include <span>

#include "drivers/hsa/api.h"
#include "drivers/hsa/scheduler.h"
#include "drivers/hsa/transfer.h"
#include "drivers/support/driver.h"

namespace keel::hsa {

struct Pools {
  hsa_amd_memory_pool_t device;
  hsa_amd_memory_pool_t pinned;
  hsa_amd_memory_pool_t fine_grained;
  hsa_amd_memory_pool_t kernarg;
};

class Device final : public driver::Device {
 public:
  Device(hsa_agent_t gpu, std::span<const hsa_agent_t> cpus);

  Handles open() override;
  uint64_t free_memory() override;
  bool reaches(driver::Device& peer) override;
  std::unique_ptr<driver::Memory> allocate(keel_memory_kind_t kind, uint64_t size) override;
  std::unique_ptr<driver::Memory> register_memory(void* pointer, uint64_t size,
                                                  const driver::Loan& loan) override;
  std::unique_ptr<driver::Memory> import_memory(const keel_native_t& native,
                                                uint64_t size) override;
  std::unique_ptr<driver::Module> load(driver::Bytes code, const char* options) override;
  std::unique_ptr<driver::Queue> create_queue(int32_t priority) override;
  std::unique_ptr<driver::Queue> import_queue(uint64_t native) override;
  bool is_named_by(const keel_native_t& native) override {
    return native.handles[0] == agent.handle;
  }

  // "gfx90a".
  std::string_view processor() const;
  // Null if Keel has no such kernels for this processor.
  const TransferKernels* transfer_kernels() const { return transfer_kernels_.get(); }

  const hsa_agent_t agent;
  const hsa_agent_t host;
  const Pools pools;
  const uint64_t ticks_per_second;
  // What each work-item gets for a stack whose size the compiler could not tell.
  const uint32_t stack_bytes;
  Scheduler scheduler;

 private:
  void read_limits();
  // In properties.cc.
  void list_properties(hsa_isa_t isa);
  void list_pools(std::string_view prefix, hsa_agent_t owner);

  std::unique_ptr<TransferKernels> transfer_kernels_;
};

}  // namespace keel::hsa

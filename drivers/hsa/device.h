// One GPU agent, with the host's memory pools that are nearest to it.
#pragma once

#include <mutex>
#include <span>

#include "drivers/hsa/api.h"
#include "drivers/hsa/device_heap.h"
#include "drivers/hsa/hostcall.h"
#include "drivers/hsa/processor.h"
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
  std::unique_ptr<driver::Memory> reserve(uint64_t size) override;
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

  // Null if Keel has no kernels for this processor.
  const TransferKernels* own_kernels() const { return own_kernels_.get(); }
  // Null too if they are not to do copies and fills.
  const TransferKernels* transfer_kernels() const {
    return uses_transfer_kernels_ ? own_kernels() : nullptr;
  }
  // Null if the bus cannot carry them. Thread-safe.
  std::shared_ptr<Hostcalls> hostcalls();

  const hsa_agent_t agent;
  const hsa_agent_t host;
  const Pools pools;
  const hsa_isa_t isa;
  const Processor processor;
  const bool has_executable_memory;
  // Whether the host can reach all of device memory, which takes a large BAR.
  const bool is_open_to_host;
  const bool arguments_on_device;
  // The register that flushes the host's writes to device memory, or null.
  uint32_t* const host_path_flush;
  const uint64_t ticks_per_second;
  // What each work-item gets for a stack whose size the compiler could not tell.
  const uint32_t stack_bytes;
  Scheduler scheduler;
  DeviceHeap heap{*this};

 private:
  void read_features();
  void read_limits();
  // In properties.cc.
  void list_properties();
  void list_pools(std::string_view prefix, hsa_agent_t owner);

  std::unique_ptr<TransferKernels> own_kernels_;
  bool uses_transfer_kernels_ = false;
  std::mutex hostcalls_mutex_;  // Guards `hostcalls_`.
  std::weak_ptr<Hostcalls> hostcalls_;
};

}  // namespace keel::hsa

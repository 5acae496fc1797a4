#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>

#include "drivers/cuda/api.h"
#include "drivers/cuda/progress_words.h"
#include "drivers/support/driver.h"

namespace keel::cuda {

struct OwnKernels;

class Device final : public driver::Device {
 public:
  explicit Device(int ordinal);

  Handles open() override;
  uint64_t free_memory() override;
  bool reaches(driver::Device& peer) override;
  std::unique_ptr<driver::Memory> allocate(keel_memory_kind_t kind, uint64_t size) override;
  std::unique_ptr<driver::Memory> register_memory(void* pointer, uint64_t size,
                                                  const driver::Loan& loan) override;
  std::unique_ptr<driver::Module> load(driver::Bytes code, const char* options) override;
  std::unique_ptr<driver::Queue> create_queue(int32_t priority) override;
  std::unique_ptr<driver::Graph> create_graph(const keel_driver_replay_t& nodes) override;

  std::unique_ptr<driver::Device> import(const keel_native_t& native) override;
  std::unique_ptr<driver::Memory> import_memory(const keel_native_t& native,
                                                uint64_t size) override;
  std::unique_ptr<driver::Queue> import_queue(uint64_t native) override;
  std::unique_ptr<driver::Memory> share(int descriptor, uint64_t size) override;
  std::unique_ptr<driver::Memory> reserve(uint64_t size) override;

  bool can_guard(const driver::Command& command) noexcept override;
  bool maps(const void* memory, uint64_t size) noexcept override;

  CUcontext context() const { return context_; }
  bool launches_early() const { return launches_early_; }
  // Whether the GPU has the threads for all these workgroups at once.
  bool runs_at_once(uint64_t workgroups, uint32_t size) const {
    return workgroups <= most_workgroups_ && workgroups * size <= most_threads_;
  }

  // The time of a finished event. May keep the event, and leave another or none in its place.
  uint64_t read_clock(Event& event);

  // Graphs point to functions without holding them, so one that is older than an unload is stale.
  std::atomic<uint64_t> unloads{0};
  std::shared_mutex unloads_mutex;  // Shared while nodes are rewritten, so that no unload starts.
  // Counts the modules that have stopped launching early. A graph from before that is stale too.
  std::atomic<uint64_t> early_launch_changes{0};
  ProgressWords progress_words;
  // Null until the first module has loaded. They live for ever.
  std::atomic<const OwnKernels*> own_kernels{nullptr};

 private:
  int attribute(CUdevice_attribute which) const;
  CUmemAllocationProp device_memory(CUmemAllocationHandleType exported_as = {}) const {
    return {CU_MEM_ALLOCATION_TYPE_PINNED, exported_as, {CU_MEM_LOCATION_TYPE_DEVICE, device_}};
  }
  void read_identity();
  void read_limits();

  const int ordinal_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  bool launches_early_ = false;
  uint64_t most_workgroups_ = 0;
  uint64_t most_threads_ = 0;

  std::mutex own_kernels_mutex_;  // Guards the flag.
  bool own_kernels_tried_ = false;

  std::mutex clock_mutex_;  // Guards the two below.
  Event anchor_;
  uint64_t anchor_time_ = uint64_t{1} << 48;  // Events from before the anchor come out lower.
};

}  // namespace keel::cuda

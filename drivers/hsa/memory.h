// Memory from ROCr's pools, managed and growable memory, the caller's memory locked in place, and
// global variables.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "drivers/hsa/api.h"
#include "drivers/hsa/reservation.h"
#include "drivers/support/driver.h"

namespace keel::hsa {

class Device;

class Memory final : public driver::Memory {
 public:
  static std::unique_ptr<Memory> allocate(const Device& device, hsa_amd_memory_pool_t pool,
                                          uint64_t size, bool on_host, uint32_t flags = 0);
  // Device memory that hipMemcpy can copy, or null. See hip_memory.h.
  static std::unique_ptr<Memory> allocate_for_hip(const Device& device, uint64_t size);
  // Both the host and the GPU can use its address.
  static std::unique_ptr<Memory> allocate_for_arguments(const Device& device, uint64_t size);
  // The host's own pages, which the kernel driver may move to a GPU and back.
  static std::unique_ptr<Memory> allocate_managed(const Device& device, uint64_t size);
  // Growable memory, which no other GPU can use.
  static std::unique_ptr<Memory> reserve(const Device& device, uint64_t size);
  static std::unique_ptr<Memory> lock(const Device& device, void* pointer, uint64_t size);
  // Device memory that something else keeps alive.
  static std::unique_ptr<Memory> borrow(const Device& device, uint64_t address, uint64_t size);
  // The same, for a variable of one of Keel's modules.
  static std::unique_ptr<Memory> of_variable(const Device& device, uint64_t address, uint64_t size);

  void commit(uint64_t offset, uint64_t size) override { reservation_->commit(offset, size); }
  void decommit(uint64_t offset, uint64_t size) noexcept override {
    reservation_->decommit(offset, size);
  }

  void check_lendable() const override;

  // Maps it for a GPU, unless that is done. Thread-safe.
  void open_to(const Device& user);

  bool on_host() const { return info.host_pointer != nullptr; }
  bool is_growable() const { return reservation_ != nullptr; }
  uint64_t address(uint64_t offset) const { return info.device_address + offset; }

  const Device& device;

 private:
  Memory(const Device& device, uint64_t address, uint64_t size, void* host_pointer);

  std::shared_ptr<void> storage_;
  std::unique_ptr<Reservation> reservation_;
  // The start of ROCr's allocation. Null for growable memory, and for locked memory, which is open
  // to every GPU.
  void* allocation_ = nullptr;
  bool is_managed_ = false;
  // If the CPU cannot reach it and HIP did not allocate it: what it is, for the message.
  const char* unsafe_for_hip_ = nullptr;
  std::mutex mutex_;  // Guards `users_`.
  std::vector<hsa_agent_t> users_;
};

}  // namespace keel::hsa

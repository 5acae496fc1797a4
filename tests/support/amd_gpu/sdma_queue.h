// The packet processor of a DMA engine, for the packets that ROCr writes.
#pragma once

#include <chrono>
#include <span>

#include "tests/support/amd_gpu/machine.h"

namespace keel::amd_gpu {

class SdmaQueue final : public Queue {
 public:
  // Completes `resource` with the doorbell and the ring's two positions.
  SdmaQueue(Machine& machine, uint32_t node, std::span<const uint32_t> ring,
            HsaQueueResource& resource);

  void read_doorbell() override;
  bool step() override;

 private:
  // Returns the packet's length in words, or zero if it must wait.
  uint32_t execute(const uint32_t* packet);
  void copy(uint64_t to, uint64_t from, uint64_t size, Footprint& footprint);
  void copy_rectangle(const uint32_t* packet, Footprint& footprint);
  void record(Footprint& footprint);
  void announce();

  Machine& machine_;
  const std::span<const uint32_t> ring_;
  // In bytes. They never wrap.
  uint64_t doorbell_ = 0;
  uint64_t write_position_ = 0;
  uint64_t read_position_ = 0;
  uint64_t submitted_below_ = 0;
  Moment submitted_ = 0;
  std::chrono::steady_clock::time_point busy_until_;
  QueueOrder order_;
};

}  // namespace keel::amd_gpu

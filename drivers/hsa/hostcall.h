// Answers the calls that kernels of HIP and Triton make to the host, for printf, assert and malloc.
//
// The protocol is that of ROCm's device library. A buffer in host memory holds packets, each with
// eight words for every lane of a wave. A wave takes a packet from the stack of free ones, fills
// it, pushes it on the stack of ready ones and adds to a signal. It then spins until the host has
// written the answers into the packet and cleared its flag.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "drivers/hsa/memory.h"

namespace keel::hsa {

// One for each device, shared by the kernels that can call. Its thread sleeps while none does.
class Hostcalls {
 public:
  explicit Hostcalls(Device& device);
  ~Hostcalls();

  // For `hidden_hostcall_buffer`.
  uint64_t address() const { return memory_->address(0); }

 private:
  using Words = std::span<uint64_t, 8>;  // One lane's request, and then its answer.

  void listen() noexcept;
  void answer_ready_packets();
  void answer(uint32_t service, Words words);
  void continue_message(Words words);
  uint64_t print(std::span<const uint64_t> message);

  Device& device_;
  const uint64_t packet_count_;
  const std::unique_ptr<Memory> memory_;
  const Owned<hsa_signal_t, &Api::hsa_signal_destroy> doorbell_;
  // A printf takes several calls. These have begun and not ended, by their number.
  std::map<uint64_t, std::vector<uint64_t>> messages_;
  uint64_t last_message_ = 0;
  std::atomic<bool> stopping_ = false;
  std::thread listener_;
};

}  // namespace keel::hsa

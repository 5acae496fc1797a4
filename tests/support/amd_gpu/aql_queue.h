// The packet processor of a compute queue.
#pragma once

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include <deque>
#include <optional>

#include "tests/support/amd_gpu/cdna/dispatch.h"
#include "tests/support/amd_gpu/machine.h"

namespace keel::amd_gpu {

// Takes the liberties that HSA allows. Packets that no barrier bit separates run newest first, and
// the read index passes a packet before it runs.
class AqlQueue final : public Queue {
 public:
  // Completes `resource` with the doorbell.
  AqlQueue(Machine& machine, uint32_t node, HsaEvent* error_event, HsaQueueResource& resource);
  ~AqlQueue() override;

  void read_doorbell() override;
  bool step() override;
  // From now on its kernels can synchronise their grids.
  void make_cooperative() { grid_barrier_.emplace(); }

 private:
  struct Packet {
    hsa_packet_type_t type() const;
    bool barrier_bit() const;
    hsa_fence_scope_t acquire_scope() const;
    hsa_fence_scope_t release_scope() const;

    hsa_kernel_dispatch_packet_t fields;  // Every kind has its header and signal in these places.
    uint64_t index = 0;
    Moment submitted = 0;
    std::vector<std::byte> kernarg;  // As it was when the doorbell rang.
    bool flushed = true;  // False if the host may not have delivered those to device memory.
    uint64_t start_time = 0;
    std::shared_ptr<Work> work;
    std::unique_ptr<cdna::Dispatch> dispatch;
  };

  hsa_kernel_dispatch_packet_t& slot(uint64_t index) const;
  amd_signal_t& signal(hsa_signal_t handle) const;
  std::vector<std::byte> read_kernarg(const hsa_kernel_dispatch_packet_t& fields) const;

  bool launch_next();
  bool dependencies_met(const Packet& packet);
  bool value_met(const Packet& packet);
  bool scratch_ready(const Packet& packet);
  void ask_runtime(int64_t request);
  void launch_kernel(Packet& packet);
  void check_arguments(const Packet& packet);
  void finish_kernel(Packet& packet);
  void complete(const Packet& packet);

  Machine& machine_;
  amd_queue_t& shared_;
  HsaEvent* const error_event_;
  volatile HSAint64* const error_reason_;
  uint64_t doorbell_;
  uint64_t submitted_below_ = 0;
  uint64_t next_index_ = 0;
  QueueOrder order_;
  std::deque<Packet> waiting_;
  std::vector<Packet> launched_;
  std::optional<cdna::GridBarrier> grid_barrier_;
  uint64_t device_arguments_ = 0;  // Of the last kernel, if they were in device memory.
  bool mid_kernel_ = false;
  bool asked_runtime_ = false;
  bool returning_scratch_ = false;
};

}  // namespace keel::amd_gpu

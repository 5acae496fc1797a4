// Gathers a run of packets, and gives each the weakest barrier bit and fences that are correct.
#pragma once

#include <span>
#include <vector>

#include "drivers/hsa/ring.h"

namespace keel::hsa {

// A run's first kernel, and the first after a wait, acquire at system scope: the host, a DMA engine
// or another GPU may have written since. Its last packet releases at system scope. In between,
// agent scope carries one kernel's writes to the next, and kernels that overlap acquire nothing.
class Packets {
 public:
  // With `always_system`, every kernel acquires at system scope.
  explicit Packets(bool always_system) : always_system_(always_system) {}

  bool empty() const { return packets_.empty(); }
  // Whether the run must end, for a command's packets and the closing one to fit in it.
  bool full() const { return packets_.size() + 3 > Ring::kLongestRun; }

  // The kernel overlaps the ones before it, back to the last `separate` or other kind of packet.
  void add_kernel(const hsa_kernel_dispatch_packet_t& kernel);
  void separate() { may_overlap_ = false; }
  void add_wait(hsa_signal_t signal);
  // Orders, at system scope, against packets that are not Keel's.
  void add_fence();

  // Ends the run: `completion` is signalled after all of it and all that is before it in the ring.
  std::span<const Packet> close(hsa_signal_t completion);
  void clear();

 private:
  void add_barrier(hsa_fence_scope_t fences);

  const bool always_system_;
  std::vector<Packet> packets_;
  bool may_overlap_ = false;
  bool acquired_system_ = false;
};

}  // namespace keel::hsa

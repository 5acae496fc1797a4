#include "drivers/hsa/packets.h"

#include <algorithm>

namespace keel::hsa {
namespace {

constexpr uint16_t kTypeMask = 0xff;
constexpr uint16_t kBarrierBit = 1 << HSA_PACKET_HEADER_BARRIER;
constexpr uint16_t kReleaseMask = 3 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

constexpr uint16_t acquire(hsa_fence_scope_t scope) {
  return scope << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE;
}

constexpr uint16_t release(hsa_fence_scope_t scope) {
  return scope << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
}

}  // namespace

void Packets::add_kernel(const hsa_kernel_dispatch_packet_t& kernel) {
  uint16_t& header = packets_.emplace_back(Packet{.dispatch = kernel}).dispatch.header;
  header = HSA_PACKET_TYPE_KERNEL_DISPATCH | release(HSA_FENCE_SCOPE_AGENT);
  if (!may_overlap_) header |= kBarrierBit;
  if (always_system_ || !acquired_system_) {
    header |= acquire(HSA_FENCE_SCOPE_SYSTEM);
  } else if (!may_overlap_) {
    header |= acquire(HSA_FENCE_SCOPE_AGENT);
  }
  may_overlap_ = acquired_system_ = true;
}

void Packets::add_barrier(hsa_fence_scope_t fences) {
  const uint16_t header =
      HSA_PACKET_TYPE_BARRIER_AND | kBarrierBit | acquire(fences) | release(fences);
  packets_.push_back({.barrier = {.header = header}});
  may_overlap_ = acquired_system_ = false;
}

// Waits that follow each other share a packet.
void Packets::add_wait(hsa_signal_t signal) {
  if (empty() || (packets_.back().barrier.header & kTypeMask) != HSA_PACKET_TYPE_BARRIER_AND ||
      std::end(packets_.back().barrier.dep_signal)[-1].handle != 0) {
    add_barrier(HSA_FENCE_SCOPE_NONE);
  }
  *std::ranges::find(packets_.back().barrier.dep_signal, 0u, &hsa_signal_t::handle) = signal;
}

void Packets::add_fence() { add_barrier(HSA_FENCE_SCOPE_SYSTEM); }

std::span<const Packet> Packets::close(hsa_signal_t completion) {
  // A packet's signal speaks for the earlier ones only if it waited for them.
  if (empty() || !(packets_.back().dispatch.header & kBarrierBit)) {
    add_barrier(HSA_FENCE_SCOPE_NONE);
  }
  hsa_kernel_dispatch_packet_t& last = packets_.back().dispatch;
  last.header = (last.header & ~kReleaseMask) | release(HSA_FENCE_SCOPE_SYSTEM);
  last.completion_signal = completion;
  return packets_;
}

void Packets::clear() {
  packets_.clear();
  may_overlap_ = acquired_system_ = false;
}

}  // namespace keel::hsa

#include "tests/support/amd_gpu/sdma_queue.h"

#include <cstring>

namespace keel::amd_gpu {
namespace {

// The operation, with its sub-operation in the second byte.
enum Opcode : uint16_t {
  kNop = 0,
  kCopyLinear = 1,
  kCopyRectangle = 1 | 4 << 8,
  kFence = 5,
  kTrap = 6,
  kPoll = 8,
  kAtomicAdd = 10,
  kCacheRequest = 17 | 1 << 8,
  kTimestamp = 13 | 2 << 8,
};

uint64_t wide(const uint32_t* words) { return words[0] | uint64_t{words[1]} << 32; }

}  // namespace

SdmaQueue::SdmaQueue(Machine& machine, uint32_t node, std::span<const uint32_t> ring,
                     HsaQueueResource& resource)
    : Queue(node), machine_(machine), ring_(ring), order_(machine.history, node, /*dma=*/true) {
  resource.Queue_DoorBell_aql = &doorbell_;
  resource.Queue_write_ptr_aql = &write_position_;
  resource.Queue_read_ptr_aql = &read_position_;
}

void SdmaQueue::read_doorbell() {
  const uint64_t rung = __atomic_load_n(&doorbell_, __ATOMIC_ACQUIRE);
  if (rung == submitted_below_) return;
  submitted_below_ = rung;
  submitted_ = machine_.history.tick();
}

bool SdmaQueue::step() {
  if (read_position_ == submitted_below_ || std::chrono::steady_clock::now() < busy_until_)
    return false;
  const uint32_t words = execute(&ring_[read_position_ / 4 % ring_.size()]);
  __atomic_store_n(&read_position_, read_position_ + 4 * words, __ATOMIC_RELEASE);
  return words != 0;
}

uint32_t SdmaQueue::execute(const uint32_t* packet) {
  AddressSpace& memory = machine_.memory;
  Footprint footprint;
  switch (packet[0] & 0xffff) {
    case kNop:
      return 1 + (packet[0] >> 16 & 0x3fff);
    case kCopyLinear:
      copy(wide(packet + 5), wide(packet + 3), (packet[1] & 0x3fffffff) + 1, footprint);
      record(footprint);
      return 7;
    case kCopyRectangle:
      copy_rectangle(packet, footprint);
      record(footprint);
      return 13;
    case kFence:
      if (!machine_.events.is_mailbox(wide(packet + 1))) {
        announce();
        __atomic_store_n(memory.translate<uint32_t>(node, wide(packet + 1)), packet[3],
                         __ATOMIC_RELEASE);
      }
      return 4;
    case kTrap:
      machine_.events.set(packet[1] & 0xfffffff);
      return 2;
    case kPoll:
      // Without its top bit it polls a register, to flush a cache that is not simulated.
      if (packet[0] >> 31) {
        const uint32_t* word = memory.translate<uint32_t>(node, wide(packet + 1));
        if ((__atomic_load_n(word, __ATOMIC_ACQUIRE) & packet[4]) != packet[3]) return 0;
        order_.waited();
      }
      return 6;
    case kAtomicAdd:
      announce();
      __atomic_fetch_add(memory.translate<uint64_t>(node, wide(packet + 1)), wide(packet + 3),
                         __ATOMIC_ACQ_REL);
      return 8;
    case kTimestamp:
      *memory.translate<uint64_t>(node, wide(packet + 1)) = timestamp();
      return 3;
    case kCacheRequest:
      return 5;
    default:
      report("unknown SDMA packet ", base::hex(packet[0]));
  }
}

void SdmaQueue::copy(uint64_t to, uint64_t from, uint64_t size, Footprint& footprint) {
  const std::byte* source = machine_.memory.translate(node, from, size);
  std::byte* destination = machine_.memory.translate(node, to, size);
  std::memmove(destination, source, size);
  footprint.reads.add(source, size);
  footprint.writes.add(destination, size);
  machine_.statistics.dma_bytes += size;
  if (const uint64_t rate = machine_.settings.dma_mib_per_second << 20; rate > 0)
    busy_until_ =
        std::chrono::steady_clock::now() + std::chrono::microseconds(size * 1'000'000 / rate);
}

void SdmaQueue::copy_rectangle(const uint32_t* packet, Footprint& footprint) {
  const uint32_t element_shift = packet[0] >> 29;
  // Each side is an address, an origin, and two pitches less one, in elements.
  const auto row = [&](const uint32_t* side, uint64_t y, uint64_t z) {
    const uint64_t element = (side[2] & 0x3fff) +
                             (y + (side[2] >> 16 & 0x3fff)) * ((side[3] >> 13) + 1) +
                             (z + (side[3] & 0x7ff)) * ((side[4] & 0xfffffff) + 1);
    return wide(side) + (element << element_shift);
  };
  const uint64_t width = ((packet[11] & 0x3fff) + 1) << element_shift;
  for (uint32_t z = 0; z <= (packet[12] & 0x7ff); ++z) {
    for (uint32_t y = 0; y <= (packet[11] >> 16 & 0x3fff); ++y) {
      copy(row(packet + 6, y, z), row(packet + 1, y, z), width, footprint);
    }
  }
}

// With no cache in the way, each copy is as good as fenced at system scope.
void SdmaQueue::record(Footprint& footprint) {
  order_.acquire(HSA_FENCE_SCOPE_SYSTEM);
  const auto work = order_.start(submitted_, /*barrier_bit=*/true);
  order_.ran(work, footprint);
  order_.release(*work, HSA_FENCE_SCOPE_SYSTEM);
}

void SdmaQueue::announce() {
  machine_.read_doorbells();
  order_.announce(*order_.start(submitted_, /*barrier_bit=*/true), /*to_host=*/true);
}

}  // namespace keel::amd_gpu

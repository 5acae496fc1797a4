#include "drivers/hsa/ring.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "drivers/hsa/faults.h"
#include "drivers/hsa/scheduler.h"

namespace keel::hsa {
namespace {

constexpr uint64_t kPackets = 16384;

// The header, with the 16 bits after it, makes a packet valid. So it goes last, in one store.
void write_packet(const Packet& packet, Packet& slot) {
  const auto* bytes = reinterpret_cast<const std::byte*>(&packet);
  uint32_t first_word = 0;
  std::memcpy(&first_word, bytes, sizeof first_word);
  std::memcpy(reinterpret_cast<std::byte*>(&slot) + sizeof first_word, bytes + sizeof first_word,
              sizeof packet - sizeof first_word);
  __atomic_store_n(reinterpret_cast<uint32_t*>(&slot), first_word, __ATOMIC_RELEASE);
}

// Only a ring that has stopped comes here. hsa_queue_destroy waits, with no limit, on an event that
// all queues share. Under older kernels ROCr's own thread can take that wake-up away.
void destroy_on_own_thread(Ring* ring) noexcept {
  try {
    std::thread([ring] { delete ring; }).detach();
  } catch (const std::exception&) {
    ring->inactivate();  // It then holds nothing but memory.
  }
}

}  // namespace

std::shared_ptr<Ring> Ring::create(Scheduler& scheduler, bool urgent) {
  return {new Ring(scheduler, urgent), destroy_on_own_thread};
}

std::shared_ptr<Ring> Ring::borrow(Scheduler& scheduler, hsa_queue_t* queue) {
  if (!queue) base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the hsa_queue_t is null");
  if (!(queue->features & HSA_QUEUE_FEATURE_KERNEL_DISPATCH))
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the hsa_queue_t does not dispatch kernels");
  if (queue->type == HSA_QUEUE_TYPE_SINGLE) {
    base::fail(KEEL_ERROR_UNSUPPORTED,
               "the hsa_queue_t takes a single producer, and Keel's threads would be another. "
               "Create it with HSA_QUEUE_TYPE_MULTI.");
  }
  return std::shared_ptr<Ring>(new Ring(scheduler, queue));
}

std::shared_ptr<Ring> Ring::cooperative(Scheduler& scheduler) {
  hsa_queue_t* queue = nullptr;
  check(api().hsa_queue_create(scheduler.agent, kPackets, HSA_QUEUE_TYPE_COOPERATIVE, nullptr,
                               nullptr, UINT32_MAX, UINT32_MAX, &queue),
        "create the queue for cooperative launches");
  try {
    return std::shared_ptr<Ring>(new Ring(scheduler, queue));
  } catch (...) {
    api().hsa_queue_destroy(queue);
    throw;
  }
}

Ring::Ring(Scheduler& scheduler, hsa_queue_t* borrowed) : scheduler_(scheduler), queue_(borrowed) {
  enable_timestamps();
}

Ring::Ring(Scheduler& scheduler, bool urgent)
    : scheduler_(scheduler),
      owned_(std::in_place, "create a hardware queue",
             [&](auto* out) {
               const uint64_t most = read_info(scheduler.agent, HSA_AGENT_INFO_QUEUE_MAX_SIZE);
               return api().hsa_queue_create(scheduler.agent, std::min(kPackets, most),
                                             HSA_QUEUE_TYPE_MULTI, on_error, this, UINT32_MAX,
                                             UINT32_MAX, out);
             }),
      queue_(owned_->get()) {
  enable_timestamps();
  if (urgent) {
    check(api().hsa_amd_queue_set_priority(queue(), HSA_AMD_QUEUE_PRIORITY_HIGH),
          "raise a hardware queue's priority");
  }
}

void Ring::enable_timestamps() {
  if (!api().has_profiling()) return;
  check(api().hsa_amd_profiling_set_profiler_enabled(queue(), 1), "enable timestamps");
}

void Ring::on_error(hsa_status_t status, hsa_queue_t*, void* ring) noexcept {
  Ring& self = *static_cast<Ring*>(ring);
  self.scheduler_.report(self, queue_failure(status, self.scheduler_));
}

void Ring::publish(std::span<const Packet> packets) {
  const uint64_t first = api().hsa_queue_add_write_index_relaxed(queue(), packets.size());
  // A ring may be shorter than a run.
  const size_t piece = std::max(queue()->size / 2, 1u);
  for (size_t done = 0; done < packets.size(); done += piece)
    write(first + done, packets.subspan(done, std::min(piece, packets.size() - done)));
}

void Ring::write(uint64_t first, std::span<const Packet> packets) {
  hsa_queue_t* const ring = queue();
  const uint64_t last = first + packets.size() - 1;
  while (last - api().hsa_queue_load_read_index_scacquire(ring) >= ring->size) {
    scheduler_.settle();
    if (const base::Failure* failure = stopped.get()) throw base::Failure(*failure);
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  // Backwards, so that the GPU finds them all as soon as it finds the first.
  auto* const slots = static_cast<Packet*>(ring->base_address);
  for (size_t index = packets.size(); index-- > 0;) {
    write_packet(packets[index], slots[(first + index) & (ring->size - 1)]);
  }
  // Another writer may have overtaken this one, and a doorbell's value should never fall.
  const std::lock_guard lock(doorbell_mutex_);
  last_rung_ = std::max(last_rung_, last);
  if (active_) api().hsa_signal_store_screlease(ring->doorbell_signal, last_rung_);
}

void Ring::report_if_suspended() noexcept try {
  const std::lock_guard lock(doorbell_mutex_);
  if (!active_ || api().hsa_amd_queue_set_priority(queue(), HSA_AMD_QUEUE_PRIORITY_NORMAL) !=
                      HSA_STATUS_ERROR_INVALID_QUEUE) {
    return;
  }
  scheduler_.report(*this,
                    {KEEL_ERROR_INTERNAL,
                     "ROCr has stopped the imported hsa_queue_t, after a trap, a packet that "
                     "the GPU refused or a lack of scratch memory. Its callback was told which."});
} catch (...) {
  scheduler_.report(*this, base::current_failure());
}

void Ring::inactivate() {
  const std::lock_guard lock(doorbell_mutex_);
  if (std::exchange(active_, false) && (owned_ || busy_queues > 0))
    api().hsa_queue_inactivate(queue());
}

}  // namespace keel::hsa

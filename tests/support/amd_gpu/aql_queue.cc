#include "tests/support/amd_gpu/aql_queue.h"

#include <bit>
#include <cstring>
#include <utility>

namespace keel::amd_gpu {
namespace {

constexpr uint64_t kSilent = UINT64_MAX;  // A doorbell that has not rung.
constexpr uint16_t kVendorCacheInvalidation = 1;
constexpr uint16_t kVendorBarrierValue = 2;

// AMD's packet that waits until a signal's value meets a condition.
struct BarrierValuePacket {
  uint64_t header;
  hsa_signal_t signal;
  int64_t value;
  int64_t mask;
  uint32_t condition;
  uint64_t reserved[2];
  hsa_signal_t completion_signal;
};

// What firmware asks of ROCr through the queue's inactive signal.
constexpr int64_t kNeedScratch = 1;
constexpr int64_t kTakeScratchBack = 512;

template <typename T>
T load(const volatile T& value) {
  return __atomic_load_n(&value, __ATOMIC_ACQUIRE);
}

amd_queue_t& queue_of(const HsaQueueResource& resource) {
  return *reinterpret_cast<amd_queue_t*>(resource.QueueRptrValue -
                                         offsetof(amd_queue_t, read_dispatch_id));
}

}  // namespace

hsa_packet_type_t AqlQueue::Packet::type() const {
  return static_cast<hsa_packet_type_t>(fields.header & 7);
}

bool AqlQueue::Packet::barrier_bit() const {
  return fields.header >> HSA_PACKET_HEADER_BARRIER & 1;
}

hsa_fence_scope_t AqlQueue::Packet::acquire_scope() const {
  return static_cast<hsa_fence_scope_t>(fields.header >> HSA_PACKET_HEADER_ACQUIRE_FENCE_SCOPE & 3);
}

hsa_fence_scope_t AqlQueue::Packet::release_scope() const {
  return static_cast<hsa_fence_scope_t>(fields.header >> HSA_PACKET_HEADER_RELEASE_FENCE_SCOPE & 3);
}

AqlQueue::AqlQueue(Machine& machine, uint32_t node, HsaEvent* error_event,
                   HsaQueueResource& resource)
    : Queue(node),
      machine_(machine),
      shared_(queue_of(resource)),
      error_event_(error_event),
      error_reason_(resource.ErrorReason),
      doorbell_(kSilent),
      order_(machine.history, node, /*dma=*/false) {
  resource.Queue_DoorBell_aql = &doorbell_;
  ++machine_.statistics.queues;
}

AqlQueue::~AqlQueue() { --machine_.statistics.queues; }

hsa_kernel_dispatch_packet_t& AqlQueue::slot(uint64_t index) const {
  auto* ring = static_cast<hsa_kernel_dispatch_packet_t*>(shared_.hsa_queue.base_address);
  return ring[index % shared_.hsa_queue.size];
}

amd_signal_t& AqlQueue::signal(hsa_signal_t handle) const {
  return *machine_.memory.translate<amd_signal_t>(node, handle.handle);
}

// Empty where an address is bad: that is for the launch to find.
std::vector<std::byte> AqlQueue::read_kernarg(const hsa_kernel_dispatch_packet_t& fields) const {
  const auto read = [&](uint64_t address, uint64_t size) -> const std::byte* {
    const Allocation* allocation = machine_.memory.holder(address, size);
    return allocation ? allocation->backing + (address - allocation->address) : nullptr;
  };
  const std::byte* descriptor = read(fields.kernel_object, sizeof(cdna::KernelDescriptor));
  if (!descriptor) return {};
  const uint32_t size = cdna::read_descriptor(descriptor, machine_.settings.chip).kernarg_size;
  const std::byte* bytes = read(reinterpret_cast<uint64_t>(fields.kernarg_address), size);
  return bytes ? std::vector(bytes, bytes + size) : std::vector<std::byte>();
}

void AqlQueue::read_doorbell() {
  if (load(doorbell_) != kSilent) {
    __atomic_store_n(&doorbell_, kSilent, __ATOMIC_SEQ_CST);
    submitted_below_ = __atomic_load_n(&shared_.write_dispatch_id, __ATOMIC_SEQ_CST);
  }
  // Producers may reserve more slots than the ring has.
  const uint64_t end =
      std::min(submitted_below_, shared_.read_dispatch_id + shared_.hsa_queue.size);
  for (; next_index_ < end; ++next_index_) {
    if ((load(slot(next_index_).header) & 0xff) == HSA_PACKET_TYPE_INVALID) return;
    Packet packet{slot(next_index_), next_index_, machine_.history.tick()};
    if (packet.type() == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
      packet.kernarg = read_kernarg(packet.fields);
      packet.flushed = machine_.host_paths[node].has_delivered(
          reinterpret_cast<uint64_t>(packet.fields.kernarg_address), packet.kernarg);
    }
    waiting_.push_back(std::move(packet));
  }
}

bool AqlQueue::step() try {
  bool busy = false;
  // Kernels of one queue share scratch slots, so one that has begun ends before another begins.
  while (!mid_kernel_ && launch_next()) busy = true;
  if (launched_.empty()) return busy;
  mid_kernel_ = !launched_.back().dispatch->run_slice();
  if (!mid_kernel_) {
    finish_kernel(launched_.back());
    launched_.pop_back();
  }
  return true;
} catch (QueueError error) {
  suspended = true;
  __atomic_fetch_or(error_reason_, int64_t{1} << (static_cast<int>(error) - 1), __ATOMIC_RELEASE);
  machine_.events.set(error_event_->EventId);
  return true;
}

bool AqlQueue::launch_next() {
  if (asked_runtime_ && load(signal(shared_.queue_inactive_signal).value) != 0) return false;
  asked_runtime_ = false;
  const bool scratch_for_one =
      load(shared_.queue_properties) & AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE;
  if (returning_scratch_ && scratch_for_one) return false;
  returning_scratch_ = false;
  if (waiting_.empty()) return false;

  Packet& packet = waiting_.front();
  if ((packet.barrier_bit() || scratch_for_one) && !launched_.empty()) return false;
  if (std::memcmp(&packet.fields, &slot(packet.index), sizeof packet.fields) != 0) {
    report("packet ", packet.index, " was overwritten before the read index passed it");
  }
  if ((packet.fields.header & 0xff) > HSA_PACKET_TYPE_BARRIER_OR ||
      std::max(packet.acquire_scope(), packet.release_scope()) > HSA_FENCE_SCOPE_SYSTEM) {
    throw QueueError::kBadPacket;
  }
  switch (packet.type()) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH:
      if (!scratch_ready(packet)) return false;
      break;
    case HSA_PACKET_TYPE_BARRIER_AND:
    case HSA_PACKET_TYPE_BARRIER_OR:
      if (!dependencies_met(packet)) return false;
      break;
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
      if (packet.fields.setup == kVendorCacheInvalidation) break;
      if (packet.fields.setup != kVendorBarrierValue) throw QueueError::kBadPacket;
      if (!value_met(packet)) return false;
      break;
    default:
      throw QueueError::kBadPacket;
  }

  packet.start_time = timestamp();
  order_.acquire(packet.acquire_scope());
  packet.work = order_.start(packet.submitted, packet.barrier_bit());
  if (packet.type() == HSA_PACKET_TYPE_KERNEL_DISPATCH) launch_kernel(packet);
  __atomic_store_n(&slot(packet.index).header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
  __atomic_store_n(&shared_.read_dispatch_id, packet.index + 1, __ATOMIC_RELEASE);
  if (packet.dispatch) {
    launched_.push_back(std::move(packet));
  } else {
    complete(packet);
  }
  waiting_.pop_front();
  return true;
}

bool AqlQueue::dependencies_met(const Packet& packet) {
  size_t count = 0;
  size_t met = 0;
  for (hsa_signal_t dependency :
       std::bit_cast<hsa_barrier_and_packet_t>(packet.fields).dep_signal) {
    if (dependency.handle == 0) continue;
    ++count;
    met += load(signal(dependency).value) == 0;
  }
  if (packet.type() == HSA_PACKET_TYPE_BARRIER_AND ? met < count : met == 0) return false;
  if (count != 0) order_.waited();
  machine_.statistics.dependencies += count;
  return true;
}

bool AqlQueue::value_met(const Packet& packet) {
  const auto barrier = std::bit_cast<BarrierValuePacket>(packet.fields);
  if (barrier.signal.handle == 0) return true;
  const int64_t value = load(signal(barrier.signal).value) & barrier.mask;
  // In the order of hsa_signal_condition_t.
  const std::array met = {value == barrier.value, value != barrier.value, value < barrier.value,
                          value >= barrier.value};
  if (!met.at(barrier.condition)) return false;
  order_.waited();
  return true;
}

bool AqlQueue::scratch_ready(const Packet& packet) {
  if (!machine_.settings.chip.is_cdna()) return true;
  const uint64_t needed = uint64_t{packet.fields.private_segment_size} * cdna::kLanes;
  if (needed <= cdna::scratch_bytes_per_wave(shared_)) return true;
  // ROCr frees the old scratch memory, so nothing may be running.
  if (launched_.empty()) ask_runtime(kNeedScratch);
  return false;
}

void AqlQueue::ask_runtime(int64_t request) {
  amd_signal_t& inactive = signal(shared_.queue_inactive_signal);
  asked_runtime_ = true;
  __atomic_store_n(&inactive.value, request, __ATOMIC_RELEASE);
  machine_.events.set(inactive.event_id);
}

void AqlQueue::launch_kernel(Packet& packet) {
  packet.dispatch =
      std::make_unique<cdna::Dispatch>(machine_, node, shared_, slot(packet.index), packet.index,
                                       grid_barrier_ ? &*grid_barrier_ : nullptr);
  if (!packet.kernarg.empty() && packet.work->acquired[HSA_FENCE_SCOPE_AGENT] < packet.submitted) {
    report("weak fence: ", packet.work->name(),
           " has kernel arguments, which need an acquire at agent scope");
  }
  if (!packet.dispatch->compiled()) return;
  check_arguments(packet);
  if (machine_.settings.record) {
    machine_.dispatches.push_back(
        {packet.fields, packet.kernarg, device_arguments_ != 0, grid_barrier_.has_value()});
  }
  Statistics& statistics = machine_.statistics;
  statistics.preloaded_words += packet.dispatch->preloaded_words();
  ++statistics.acquires[packet.acquire_scope()];
  ++statistics.releases[packet.release_scope()];
  if (++statistics.dispatches == machine_.settings.fail_dispatch) {
    if (machine_.settings.queue_error == 0) throw MemoryFault{packet.fields.kernel_object};
    throw static_cast<QueueError>(machine_.settings.queue_error);
  }
}

void AqlQueue::check_arguments(const Packet& packet) {
  device_arguments_ = 0;
  if (packet.kernarg.empty()) return;
  const auto address = reinterpret_cast<uint64_t>(packet.fields.kernarg_address);
  const Allocation memory = machine_.memory.resolve(node, address, packet.kernarg.size());
  if (machine_.settings.executable_arguments && !memory.executable) {
    report("the arguments of ", packet.work->name(), " are not in executable memory");
  }
  if (memory.on_host()) return;
  device_arguments_ = address;
  if (!packet.flushed) {
    report("missing flush: the arguments of ", packet.work->name(),
           " are in device memory, and the host data path was not flushed after they were written");
  }
}

void AqlQueue::finish_kernel(Packet& packet) {
  if (read_kernarg(packet.fields) != packet.kernarg) {
    report("kernarg reused too early: the arguments of ", packet.work->name(),
           " changed before it completed");
  }
  // Else a recycled block would hide an unset argument behind an earlier launch's value.
  const auto kernarg = reinterpret_cast<uint64_t>(packet.fields.kernarg_address);
  if (const size_t words = packet.kernarg.size() / sizeof kPoison;
      words != 0 && !machine_.settings.keep_arguments) {
    std::fill_n(machine_.memory.translate<uint32_t>(node, kernarg), words, kPoison);
  }
  order_.ran(packet.work, packet.dispatch->footprint());
  complete(packet);
  if (packet.fields.private_segment_size != 0 &&
      load(shared_.queue_properties) & AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE) {
    returning_scratch_ = true;
    ask_runtime(kTakeScratchBack);
  }
}

void AqlQueue::complete(const Packet& packet) {
  order_.release(*packet.work, packet.release_scope());
  if (packet.fields.completion_signal.handle == 0) return;
  amd_signal_t& completion = signal(packet.fields.completion_signal);
  // The host may destroy the signal as soon as its value changes.
  const bool interrupts = completion.event_mailbox_ptr != 0;
  const uint32_t event = completion.event_id;
  machine_.read_doorbells();
  if (const Allocation* memory = machine_.memory.holder(std::exchange(device_arguments_, 0), 1)) {
    machine_.host_paths[node].end_batch(memory->address, {memory->backing, memory->size});
  }
  order_.announce(*packet.work, interrupts);
  if (shared_.queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING) {
    completion.start_ts = packet.start_time;
    completion.end_ts = timestamp();
  }
  __atomic_fetch_sub(&completion.value, 1, __ATOMIC_ACQ_REL);
  if (interrupts) machine_.events.set(event);
}

}  // namespace keel::amd_gpu

#include "runtime/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "base/arithmetic.h"
#include "runtime/guarded.h"
#include "runtime/instance.h"
#include "runtime/signal.h"

namespace keel::runtime {

Ref<Buffer> Buffer::allocate(Device& device, const keel_buffer_desc_t* given, QueueId queue) {
  const auto desc = read_struct(given, "the buffer descriptor");
  check_flags(desc.flags, KEEL_BUFFER_UNPOOLED | KEEL_BUFFER_EXPORTABLE, "the buffer descriptor");
  if (desc.flags & KEEL_BUFFER_EXPORTABLE) [[unlikely]] {
    if (desc.kind != KEEL_MEMORY_DEVICE)
      fail(KEEL_ERROR_UNSUPPORTED, "only device memory can be exported");
    if (desc.size > 0) return share(device, -1, desc.size);
  }
  Pool& pool = device.open().pool(desc.kind);
  const bool pooled = !(desc.flags & KEEL_BUFFER_UNPOOLED) && device.instance.pooling;
  if (debug::on() && can_be_guarded(device.hardware, desc.size)) [[unlikely]]
    return allocate_guarded(device, pool, desc.size, pooled);
  Ref<Allocation> allocation;
  if (desc.size == 0) {
    allocation = base::make_ref<Allocation>(device.hardware, desc.kind);
  } else if (!pooled) {
    allocation = pool.allocate_unpooled(desc.size);
  } else {
    allocation = pool.allocate(desc.size, queue);
  }
  return base::make_ref<Buffer>(device, std::move(allocation), desc.size);
}

Ref<Buffer> Buffer::share(Device& device, int descriptor, uint64_t size) {
  Hardware& hardware = device.open();
  hardware.require(KEEL_DRIVER_SHARED_MEMORY);
  hardware.pool(KEEL_MEMORY_DEVICE).check_size(size);
  auto allocation =
      base::make_ref<DriverAllocation>(hardware, KEEL_MEMORY_DEVICE, Ref<base::RefCounted>());
  const uint64_t block = hardware.retry_if_out_of_memory([&](bool) {
    return allocation->create([&](auto... outputs) {
      return hardware.table.memory_share(hardware.device, descriptor, size, outputs...);
    });
  });
  if (descriptor < 0) allocation->exportable_size = block;
  return base::make_ref<Buffer>(device, std::move(allocation), size);
}

Ref<Buffer> Buffer::view(uint64_t start, uint64_t length) {
  check_range(start, length, "the view");
  auto view = base::make_ref<Buffer>(*device, allocation, length);
  view->offset = offset + start;
  view->whole_ = whole_ ? whole_ : Ref(this);
  return view;
}

Buffer::~Buffer() {
  if (!whole_ && allocation->only_queue.load(std::memory_order_relaxed) != kNoQueue) {
    allocation->offer_to_queue();
  }
}

namespace {

// Staged copies and CPU devices would otherwise find out by crashing.
void check_mapped(void* memory, uint64_t size) {
  const auto start = reinterpret_cast<uintptr_t>(memory);
  const uintptr_t page = base::round_down(start, sysconf(_SC_PAGESIZE));
  if (size > UINTPTR_MAX / 2 ||
      (msync(reinterpret_cast<void*>(page), start - page + size, MS_ASYNC) != 0 &&
       errno == ENOMEM)) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the ", size, " bytes at ", base::hex(start),
         " are not all mapped in this process");
  }
}

Ref<Buffer> register_memory(Device& device, void* memory, uint64_t size, Cleanup& cleanup) {
  Hardware& hardware = device.open();
  auto allocation =
      base::make_ref<DriverAllocation>(hardware, KEEL_MEMORY_REGISTERED, Ref(&cleanup));
  if (size > 0) check_mapped(&required(static_cast<char*>(memory), "the memory"), size);
  if (size > 0 && hardware.has(KEEL_DRIVER_REGISTERED_MEMORY)) {
    hardware.retry_if_out_of_memory([&](bool) {
      allocation->create([&](auto... outputs) {
        cleanup.retain();
        const keel_cleanup_t release = [](void* held) { static_cast<Cleanup*>(held)->release(); };
        return hardware.table.memory_register(hardware.device, memory, size, release, &cleanup,
                                              outputs...);
      });
    });
  }
  allocation->host = static_cast<uint8_t*>(memory);
  return base::make_ref<Buffer>(device, std::move(allocation), size);
}

class HeldUntilPoint final : public Listener {
 public:
  explicit HeldUntilPoint(Ref<Allocation> allocation) : allocation_(std::move(allocation)) {}

 private:
  void notify() noexcept override { delete this; }

  Ref<Allocation> allocation_;
};

}  // namespace
}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_buffer_allocate(keel_device_t* device, const keel_buffer_desc_t* desc,
                                   keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(Buffer::allocate(Device::from(device), desc, kNoQueue));
  });
}

keel_status_t keel_buffer_register(keel_device_t* handle, void* memory, uint64_t size,
                                   keel_cleanup_t released, void* user_data, keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Device& device = Device::from(handle);
    const auto cleanup = keel::base::make_ref<Cleanup>(device.instance);
    result = hand_over(register_memory(device, memory, size, *cleanup));
    cleanup->arm(released, user_data);
  });
}

keel_status_t keel_buffer_view(keel_buffer_t* buffer, uint64_t offset, uint64_t size,
                               keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(Buffer::from(buffer).view(offset, size));
  });
}

void keel_buffer_retain(keel_buffer_t* buffer) { Buffer::retain_handle(buffer); }
void keel_buffer_release(keel_buffer_t* buffer) { Buffer::release_handle(buffer); }

keel_status_t keel_buffer_retain_until(keel_buffer_t* buffer, keel_signal_t* signal,
                                       uint64_t value) {
  return guard([&] {
    const Ref<Allocation>& allocation = Buffer::from(buffer).allocation;
    Signal& until = Signal::from(signal);
    allocation->note_use_by(kNoQueue);
    auto* held = new HeldUntilPoint(allocation);
    if (!until.subscribe(*held, value)) delete held;
  });
}

keel_status_t keel_buffer_info(keel_buffer_t* handle, keel_buffer_info_t* info) {
  return guard([&] {
    const Buffer& buffer = Buffer::from(handle);
    const Allocation& allocation = *buffer.allocation;
    write_struct(info,
                 {.kind = allocation.kind,
                  .size = buffer.size,
                  .device = buffer.device->handle(),
                  .host_pointer = allocation.host ? allocation.host + buffer.offset : nullptr,
                  .device_address = allocation.address ? allocation.address + buffer.offset : 0},
                 "the buffer info");
  });
}

keel_status_t keel_pool_statistics(keel_device_t* device, keel_memory_kind_t kind,
                                   keel_pool_statistics_t* statistics) {
  return guard([&] {
    write_struct(statistics, Device::from(device).hardware.pool(kind).statistics(),
                 "the statistics");
  });
}

keel_status_t keel_pool_set_limit(keel_device_t* device, keel_memory_kind_t kind, uint64_t bytes) {
  return guard([&] { Device::from(device).hardware.pool(kind).set_limit(bytes); });
}

keel_status_t keel_pool_trim(keel_device_t* device, keel_memory_kind_t kind, uint64_t keep_bytes) {
  return guard([&] {
    Hardware& hardware = Device::from(device).hardware;
    Pool& pool = hardware.pool(kind);
    if (Process::exiting()) return;
    hardware.monitor.await_started_work(0);
    hardware.reaper.flush();
    pool.trim(keep_bytes);
    if (kind == KEEL_MEMORY_PINNED && keep_bytes == 0) hardware.staging.trim();
  });
}

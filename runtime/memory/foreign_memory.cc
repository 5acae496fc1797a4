#include "runtime/memory/foreign_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "base/arithmetic.h"
#include "runtime/memory/device_memory.h"

namespace keel::runtime {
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

// Opens a descriptor's memory or, with -1, allocates memory that can be exported.
Ref<Buffer> share(Device& device, int descriptor, uint64_t size) {
  PhysicalDevice& physical = device.open();
  physical.require(KEEL_DRIVER_SHARED_MEMORY);
  DeviceMemory::of(physical).pool(KEEL_MEMORY_DEVICE).check_size(size);
  if (descriptor < 0) physical.keep_pace_with_frees(size);
  auto allocation = make_ref<DriverAllocation>(physical, KEEL_MEMORY_DEVICE, Ref<RefCounted>());
  const uint64_t block = physical.retry_if_out_of_memory([&](bool) {
    return allocation->create([&](auto... outputs) {
      return physical.table.memory_share(physical.native, descriptor, size, outputs...);
    });
  });
  if (descriptor < 0) allocation->exportable_size = block;
  return make_ref<Buffer>(device, std::move(allocation), size);
}

}  // namespace

Ref<Buffer> register_memory(Device& device, void* memory, uint64_t size, Cleanup& cleanup) {
  PhysicalDevice& physical = device.open();
  auto allocation = make_ref<DriverAllocation>(physical, KEEL_MEMORY_REGISTERED, Ref(&cleanup));
  if (size > 0) check_mapped(&required(static_cast<char*>(memory), "the memory"), size);
  if (size > 0 && physical.has(KEEL_DRIVER_REGISTERED_MEMORY)) {
    physical.retry_if_out_of_memory([&](bool) {
      allocation->create([&](auto... outputs) {
        cleanup.retain();
        const keel_cleanup_t release = [](void* held) { static_cast<Cleanup*>(held)->release(); };
        return physical.table.memory_register(physical.native, memory, size, release, &cleanup,
                                              outputs...);
      });
    });
  }
  allocation->host = static_cast<uint8_t*>(memory);
  return make_ref<Buffer>(device, std::move(allocation), size);
}

Ref<Buffer> import_memory(Device& device, const keel_native_t& memory, uint64_t size,
                          Cleanup& cleanup) {
  PhysicalDevice& physical = device.open();
  physical.require(KEEL_DRIVER_IMPORTED_MEMORY);
  if (size > 0 && memory.handles[0] == 0) fail(KEEL_ERROR_INVALID_ARGUMENT, "the memory is null");
  auto allocation = make_ref<DriverAllocation>(physical, KEEL_MEMORY_DEVICE, Ref(&cleanup));
  if (size > 0) {
    allocation->create([&](auto... outputs) {
      return physical.table.memory_import(physical.native, &memory, size, outputs...);
    });
  }
  return make_ref<Buffer>(device, std::move(allocation), size);
}

Ref<Buffer> allocate_exportable(Device& device, uint64_t size) { return share(device, -1, size); }

keel_shared_memory_t export_memory(const Buffer& buffer) {
  const Allocation& allocation = *buffer.allocation;
  PhysicalDevice& physical = buffer.device->open();
  if (allocation.exportable_size == 0) {
    fail(KEEL_ERROR_INVALID_ARGUMENT,
         "the buffer is empty, or was not allocated with KEEL_BUFFER_EXPORTABLE");
  }
  keel_shared_memory_t shared{
      .block_size = allocation.exportable_size, .offset = buffer.offset, .size = buffer.size};
  std::string_view(physical.info.physical_id)
      .copy(shared.physical_id, sizeof(shared.physical_id) - 1);
  physical.check(physical.table.memory_export(allocation.memory, &shared.descriptor));
  return shared;
}

Ref<Buffer> open_shared_memory(Device& device, const keel_shared_memory_t& shared) {
  const std::string_view origin(shared.physical_id,
                                strnlen(shared.physical_id, sizeof(shared.physical_id)));
  if (origin != device.physical.info.physical_id) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the memory is on \"", origin, "\", and ", device.physical.id,
         " is \"", device.physical.info.physical_id, '"');
  }
  if (shared.descriptor < 0 || shared.block_size == 0)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the shared memory has no descriptor or no size");
  return share(device, shared.descriptor, shared.block_size)->view(shared.offset, shared.size);
}

}  // namespace keel::runtime

// What ROCr's virtual memory needs of libdrm. ROCr allocates device memory through the thunk,
// exports it as a file descriptor, imports that into libdrm, and has libdrm map it for a GPU.
//
// The contents here belong to the mapping, so memory that is mapped again comes back as poison.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

#pragma GCC visibility push(default)
#include <libdrm/amdgpu.h>
#pragma GCC visibility pop
#include <libdrm/amdgpu_drm.h>

#include "tests/support/amd_gpu/machine.h"
#include "tests/support/amd_gpu/static_thunk.h"
#include "tests/support/amd_gpu/thunk.h"

using keel::amd_gpu::Allocation;
using keel::amd_gpu::Machine;

// Memory that one GPU has imported.
struct amdgpu_bo {
  uint32_t node;
  uint64_t allocation;  // Its address in the thunk.
};

// The file holds the allocation's address.
KEEL_THUNK_EXPORT HSAKMT_STATUS hsaKmtExportDMABufHandle(void* memory, HSAuint64 /*size*/,
                                                         int* descriptor, HSAuint64* offset) {
  *offset = 0;
  *descriptor = memfd_create("dmabuf", MFD_CLOEXEC);
  return write(*descriptor, static_cast<const void*>(&memory), sizeof memory) == sizeof memory
             ? HSAKMT_STATUS_SUCCESS
             : HSAKMT_STATUS_ERROR;
}

int amdgpu_bo_import(amdgpu_device_handle device, amdgpu_bo_handle_type /*type*/,
                     uint32_t descriptor, amdgpu_bo_import_result* result) {
  uint64_t allocation = 0;
  if (pread(static_cast<int>(descriptor), &allocation, sizeof allocation, 0) != sizeof allocation) {
    return -EINVAL;
  }
  const auto node = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(device));
  *result = {.buf_handle = new amdgpu_bo{node, allocation}};
  return 0;
}

int amdgpu_bo_free(amdgpu_bo_handle memory) {
  delete memory;
  return 0;
}

int amdgpu_bo_va_op(amdgpu_bo_handle memory, uint64_t offset, uint64_t size, uint64_t address,
                    uint64_t /*flags*/, uint32_t operation) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  if (operation == AMDGPU_VA_OP_UNMAP) return machine.memory.unmap(address, size) ? 0 : -EINVAL;
  const Allocation* physical = machine.memory.holder(memory->allocation + offset, size);
  if (operation != AMDGPU_VA_OP_MAP || !physical) return -EINVAL;
  const Allocation mapping{.node = physical->node,
                           .size = size,
                           .flags = physical->flags,
                           .address = address,
                           .mapped_nodes = 1u << memory->node};
  return machine.memory.map(mapping) ? 0 : -EINVAL;
}

// With these two, ROCr prepares for mapping the memory for the host, which is not simulated.
int amdgpu_bo_export(amdgpu_bo_handle /*memory*/, amdgpu_bo_handle_type /*type*/,
                     uint32_t* handle) {
  *handle = 1;
  return 0;
}

// ROCr's next step is an ioctl on the result, through the real libdrm. That is made to succeed.
KEEL_THUNK_EXPORT int amdgpu_device_get_fd(amdgpu_device_handle /*device*/) {
  static std::once_flag once;
  std::call_once(once, [] {
    void* real = dlsym(dlopen("libdrm.so.2", RTLD_LAZY | RTLD_NOLOAD), "drmCommandWriteRead");
    keel::amd_gpu::write_jump(reinterpret_cast<uint64_t>(real),
                              reinterpret_cast<void*>(+[] { return 0; }));
  });
  return INT32_MAX;  // No file's descriptor.
}

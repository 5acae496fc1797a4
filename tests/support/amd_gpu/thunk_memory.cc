// libhsakmt's memory functions.
#include <array>

#include "tests/support/amd_gpu/machine.h"
#include "tests/support/amd_gpu/thunk.h"

using keel::amd_gpu::Allocation;
using keel::amd_gpu::kHostNode;
using keel::amd_gpu::kPageSize;
using keel::amd_gpu::Machine;
using keel::amd_gpu::report;
using keel::amd_gpu::SharedPages;

namespace {

// The bit of HsaMemFlags that asks for addresses alone, which Debian 12's header lacks.
constexpr uint32_t kOnlyAddress = 1 << 19;

Allocation describe(Allocation::Kind kind, uint32_t node, uint64_t size, HsaMemFlags flags) {
  return {.kind = kind,
          .node = node,
          .size = size,
          .fine_grained = !flags.ui32.CoarseGrain,
          .uncached = flags.ui32.Uncached != 0,
          .executable = flags.ui32.ExecuteAccess != 0,
          .host_access = kind == Allocation::Kind::kHost ||
                         (kind == Allocation::Kind::kDevice && flags.ui32.HostAccess),
          .flags = flags.Value};
}

uint64_t free_device_bytes(Machine& machine, uint32_t node) {
  return (machine.settings.memory_mib << 20) - machine.memory.device_bytes(node);
}

// The real library cannot tell such ranges apart, and so leaves them all pinned.
Allocation* find_to_undo(Machine& machine, void* pointer) {
  if (machine.memory.locks_at(pointer) > 1) {
    report("ambiguous unlock: locked ranges of different sizes start at ",
           keel::base::hex(reinterpret_cast<uint64_t>(pointer)));
  }
  return machine.memory.find(pointer);
}

HSAKMT_STATUS share(void* start, uint64_t size, const std::function<void(SharedPages&)>& change) {
  return Machine::get().memory.share(start, size, change) ? HSAKMT_STATUS_SUCCESS
                                                          : HSAKMT_STATUS_ERROR;
}

void set_attribute(SharedPages& pages, HSA_SVM_ATTRIBUTE attribute) {
  const auto [type, value] = attribute;
  if (type == HSA_SVM_ATTR_ACCESS || type == HSA_SVM_ATTR_ACCESS_IN_PLACE) {
    pages.mapped_nodes |= 1u << value;
  } else if (type == HSA_SVM_ATTR_NO_ACCESS) {
    pages.mapped_nodes &= ~(1u << value);
  } else if ((type == HSA_SVM_ATTR_SET_FLAGS || type == HSA_SVM_ATTR_CLR_FLAGS) &&
             (value & HSA_SVM_FLAG_COHERENT)) {
    pages.fine_grained = type == HSA_SVM_ATTR_SET_FLAGS;
  }
}

HSAKMT_STATUS map(void* pointer, uint64_t size, uint32_t nodes, HSAuint64* gpu_address) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  Allocation* allocation = machine.memory.find(pointer, size);
  if (!allocation && machine.settings.svm) {
    if (gpu_address) *gpu_address = reinterpret_cast<uint64_t>(pointer);
    return share(pointer, size, [&](SharedPages& pages) { pages.mapped_nodes |= nodes; });
  }
  if (!allocation) return HSAKMT_STATUS_INVALID_PARAMETER;
  if (allocation->kind == Allocation::Kind::kScratch &&
      size > std::min(machine.settings.scratch_mib << 20,
                      free_device_bytes(machine, allocation->node))) {
    return HSAKMT_STATUS_NO_MEMORY;
  }
  if (allocation->kind == Allocation::Kind::kDevice && !machine.settings.peers &&
      nodes != 1u << allocation->node) {
    return HSAKMT_STATUS_ERROR;
  }
  allocation->mapped_nodes = nodes;
  const auto address = reinterpret_cast<uint64_t>(pointer);
  if (gpu_address) {
    *gpu_address = allocation->locked_start ? allocation->address + address % kPageSize : address;
  }
  return HSAKMT_STATUS_SUCCESS;
}

}  // namespace

HSAKMT_STATUS hsaKmtAllocMemory(HSAuint32 node, HSAuint64 size, HsaMemFlags flags, void** address) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  if (flags.Value & kOnlyAddress) {
    *address = reinterpret_cast<void*>(machine.memory.add_reservation(size));
    return *address ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_NO_MEMORY;
  }
  const Allocation::Kind kind = flags.ui32.Scratch  ? Allocation::Kind::kScratch
                                : node == kHostNode ? Allocation::Kind::kHost
                                                    : Allocation::Kind::kDevice;
  if (kind == Allocation::Kind::kDevice && size > free_device_bytes(machine, node)) {
    return HSAKMT_STATUS_NO_MEMORY;
  }
  const Allocation* allocation = machine.memory.allocate(describe(kind, node, size, flags));
  if (!allocation) return HSAKMT_STATUS_NO_MEMORY;
  *address = reinterpret_cast<void*>(allocation->address);
  return HSAKMT_STATUS_SUCCESS;
}

// Only hsa_amd_vmem_address_reserve_align asks for more than a page, and it is not simulated.
KEEL_THUNK_EXPORT HSAKMT_STATUS hsaKmtAllocMemoryAlign(HSAuint32 node, HSAuint64 size,
                                                       HSAuint64 alignment, HsaMemFlags flags,
                                                       void** address) {
  if (alignment > kPageSize) return HSAKMT_STATUS_NOT_SUPPORTED;
  return hsaKmtAllocMemory(node, size, flags, address);
}

HSAKMT_STATUS hsaKmtFreeMemory(void* address, HSAuint64 /*size*/) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  if (machine.memory.remove_reservation(reinterpret_cast<uint64_t>(address))) {
    return HSAKMT_STATUS_SUCCESS;
  }
  const Allocation* allocation = machine.memory.holder(reinterpret_cast<uint64_t>(address), 1);
  if (!allocation) return HSAKMT_STATUS_INVALID_PARAMETER;
  machine.memory.free(*allocation);
  return HSAKMT_STATUS_SUCCESS;
}

KEEL_THUNK_EXPORT HSAKMT_STATUS hsaKmtAvailableMemory(HSAuint32 node, HSAuint64* bytes) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  *bytes = free_device_bytes(machine, node);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtRegisterMemoryWithFlags(void* start, HSAuint64 size, HsaMemFlags flags) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  if (machine.settings.svm) {
    return share(start, size,
                 [&](SharedPages& pages) { pages.fine_grained = !flags.ui32.CoarseGrain; });
  }
  return machine.memory.lock(static_cast<std::byte*>(start), size,
                             describe(Allocation::Kind::kLocked, kHostNode, size, flags))
             ? HSAKMT_STATUS_SUCCESS
             : HSAKMT_STATUS_ERROR;
}

HSAKMT_STATUS hsaKmtDeregisterMemory(void* start) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  Allocation* allocation = find_to_undo(machine, start);
  // Shared pages stay open to the GPUs until the host unmaps them.
  if (machine.settings.svm) return HSAKMT_STATUS_SUCCESS;
  if (!allocation || !allocation->locked_start) return HSAKMT_STATUS_MEMORY_NOT_REGISTERED;
  if (--allocation->registrations == 0) machine.memory.free(*allocation);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtMapMemoryToGPU(void* pointer, HSAuint64 size, HSAuint64* gpu_address) {
  return map(pointer, size, (2u << Machine::get().settings.gpus) - 2, gpu_address);
}

HSAKMT_STATUS hsaKmtMapMemoryToGPUNodes(void* pointer, HSAuint64 size, HSAuint64* gpu_address,
                                        HsaMemMapFlags /*flags*/, HSAuint64 count,
                                        HSAuint32* nodes) {
  uint32_t mask = 0;
  for (const uint32_t node : std::span(nodes, count)) mask |= 1u << node;
  return map(pointer, size, mask, gpu_address);
}

HSAKMT_STATUS hsaKmtUnmapMemoryToGPU(void* pointer) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  Allocation* allocation = find_to_undo(machine, pointer);
  if (!allocation) {
    return machine.settings.svm ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_INVALID_PARAMETER;
  }
  // Scratch is mapped piece by piece, and other queues may hold other pieces.
  if (allocation->kind != Allocation::Kind::kScratch && allocation->registrations <= 1) {
    allocation->mapped_nodes = 0;
  }
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtSVMSetAttr(void* start, HSAuint64 size, unsigned count,
                               HSA_SVM_ATTRIBUTE* attributes) {
  const auto lock = Machine::get().lock();
  if (!Machine::get().settings.svm) return HSAKMT_STATUS_NOT_SUPPORTED;
  return share(start, size, [&](SharedPages& pages) {
    for (const auto attribute : std::span(attributes, count)) set_attribute(pages, attribute);
  });
}

// Tells only which GPUs have access.
HSAKMT_STATUS hsaKmtSVMGetAttr(void* start, HSAuint64 size, unsigned count,
                               HSA_SVM_ATTRIBUTE* attributes) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  const auto pages = machine.memory.shared(reinterpret_cast<uint64_t>(start), size);
  for (HSA_SVM_ATTRIBUTE& attribute : std::span(attributes, count)) {
    if (attribute.type != HSA_SVM_ATTR_ACCESS) return HSAKMT_STATUS_NOT_SUPPORTED;
    if (!pages || !(pages->mapped_nodes >> attribute.value & 1)) {
      attribute.type = HSA_SVM_ATTR_NO_ACCESS;
    }
  }
  return machine.settings.svm ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_NOT_SUPPORTED;
}

HSAKMT_STATUS hsaKmtQueryPointerInfo(const void* pointer, HsaPointerInfo* info) {
  thread_local std::array<HSAuint32, 32> nodes;
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  *info = {.Type = HSA_POINTER_UNKNOWN};
  const Allocation* allocation = machine.memory.find(pointer);
  if (!allocation) return HSAKMT_STATUS_ERROR;
  info->Node = allocation->node;
  info->MemFlags.Value = allocation->flags;
  info->UserData = allocation->user_data;
  if (allocation->locked_start) {
    info->Type = HSA_POINTER_REGISTERED_USER;
    info->CPUAddress = allocation->locked_start;
    info->GPUAddress = allocation->address + (allocation->locked_start - allocation->backing);
    info->SizeInBytes = allocation->locked_size;
  } else {
    info->Type = HSA_POINTER_ALLOCATED;
    info->CPUAddress = reinterpret_cast<void*>(allocation->address);
    info->GPUAddress = allocation->address;
    info->SizeInBytes = allocation->size;
  }
  for (uint32_t node = 0; node < nodes.size(); ++node) {
    if (allocation->mapped_nodes >> node & 1) nodes[info->NMappedNodes++] = node;
  }
  info->MappedNodes = nodes.data();
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtSetMemoryUserData(const void* pointer, void* user_data) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  Allocation* allocation = machine.memory.find(pointer);
  if (!allocation) return HSAKMT_STATUS_INVALID_PARAMETER;
  allocation->user_data = user_data;
  return HSAKMT_STATUS_SUCCESS;
}

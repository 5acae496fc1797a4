#include "drivers/opencl/memory.h"

#include <chrono>
#include <mutex>

namespace keel::opencl {
namespace {

constexpr cl_uint kAlignment = 256;

cl_svm_mem_flags svm_flags(keel_memory_kind_t kind) {
  return CL_MEM_READ_WRITE | (kind != KEEL_MEMORY_DEVICE ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0) |
         (kind == KEEL_MEMORY_FINE_GRAINED ? CL_MEM_SVM_ATOMICS : 0);
}

// NVIDIA's clSVMAlloc loses device memory for good if another thread is in the middle of a free. So
// a Memory is made and destroyed under this lock. The wait for it is bounded, since a free waits
// for running kernels, and one of those may be waiting for this thread.
std::unique_lock<std::timed_mutex> take_turn(const Device& device) {
  static std::timed_mutex mutex;  // All devices share the process's addresses.
  if (!device.is_nvidia()) return {};
  // ThreadSanitizer does not see a lock that is taken by the steady clock.
  return {mutex, std::chrono::system_clock::now() + std::chrono::seconds(1)};
}

}  // namespace

Buffer Device::create_buffer(cl_mem_flags flags, uint64_t size, void* memory) const {
  return make<Buffer>("allocate", cl.CreateBuffer, context(), CL_MEM_READ_WRITE | flags, size,
                      memory);
}

std::unique_ptr<driver::Memory> Device::allocate(keel_memory_kind_t kind, uint64_t size) {
  const auto turn = take_turn(*this);
  return std::make_unique<Memory>(*this, kind, size);
}

// OpenCL counts references, so the caller may let go of its own.
std::unique_ptr<driver::Memory> Device::import_memory(const keel_native_t& native, uint64_t size) {
  auto* buffer = reinterpret_cast<cl_mem>(native.handles[0]);
  if (query<cl_context>(cl.GetMemObjectInfo, buffer, CL_MEM_CONTEXT) != context()) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the cl_mem is not of this device's context");
  }
  if (query<cl_mem_object_type>(cl.GetMemObjectInfo, buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER)
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the cl_mem is an image or a pipe, and not a buffer");
  if (const auto whole = query<size_t>(cl.GetMemObjectInfo, buffer, CL_MEM_SIZE);
      native.offset > whole || size > whole - native.offset) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the range is past the end of the cl_mem, which has ",
               whole, " bytes");
  }
  // A launch passes part of a buffer as a sub-buffer, and a sub-buffer can have none of its own.
  // For a buffer on SVM, Intel names a parent that is an object of its own and not a cl_mem.
  uint64_t offset = native.offset;
  if (auto* parent = query<cl_mem>(cl.GetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
      parent && query<cl_context>(cl.GetMemObjectInfo, parent, CL_MEM_CONTEXT) == context()) {
    offset += query<size_t>(cl.GetMemObjectInfo, buffer, CL_MEM_OFFSET);
    buffer = parent;
  }
  auto memory = std::make_unique<Memory>(*this, buffer);
  memory->info = {.size = size, .offset = offset, .native = {reinterpret_cast<uint64_t>(buffer)}};
  return memory;
}

void Memory::SvmFree::operator()(void* pointer) const { cl.SVMFree(device->context(), pointer); }

Memory::Memory(Device& device, cl_mem foreign) : device_(device), svm_(nullptr, {&device}) {
  check(cl.RetainMemObject(foreign), "take the cl_mem");
  buffer_.reset(foreign);
}

Memory::Memory(Device& device, keel_memory_kind_t kind, uint64_t size)
    : device_(device), svm_(nullptr, {&device}) {
  const bool on_device = kind == KEEL_MEMORY_DEVICE;
  info.size = size;
  if (device.has(on_device ? KEEL_DRIVER_DEVICE_ADDRESSES : KEEL_DRIVER_PINNED_IN_KERNELS)) {
    // Vendors refuse an alignment above that of long16, so the start is moved instead.
    svm_.reset(cl.SVMAlloc(device.context(), svm_flags(kind), size, 0));
    if (svm_ && reinterpret_cast<uintptr_t>(svm_.get()) % kAlignment != 0) {
      svm_.reset();
      svm_.reset(cl.SVMAlloc(device.context(), svm_flags(kind), size += kAlignment, 0));
    }
    if (!svm_) base::fail(KEEL_ERROR_OUT_OF_MEMORY, "cannot allocate: clSVMAlloc gave nothing");
    info.device_address = reinterpret_cast<uint64_t>(svm_.get());
    info.offset = -info.device_address % kAlignment;
    if (!on_device) info.host_pointer = svm_.get();
    // The same storage as a buffer, which rectangular copies and other libraries need.
    buffer_ = device.create_buffer(CL_MEM_USE_HOST_PTR, size, svm_.get());
  } else if (on_device) {
    buffer_ = device.create_buffer(0, size);
    // Otherwise the memory is only taken, or found to be lacking, at its first use.
    cl_mem handle = buffer_.get();
    check(cl.EnqueueMigrateMemObjects(device.housekeeping(), 1, &handle,
                                      CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, nullptr),
          "allocate");
    check(cl.Finish(device.housekeeping()), "allocate");
  } else {
    buffer_ = device.create_buffer(CL_MEM_ALLOC_HOST_PTR, size + kAlignment);
    cl_int error = CL_SUCCESS;
    info.host_pointer = cl.EnqueueMapBuffer(device.housekeeping(), buffer(), CL_TRUE,
                                            CL_MAP_WRITE_INVALIDATE_REGION, 0, size + kAlignment, 0,
                                            nullptr, nullptr, &error);
    check(error, "map pinned memory");
    info.offset = -reinterpret_cast<uintptr_t>(info.host_pointer) % kAlignment;
  }
  info.native[0] = reinterpret_cast<uint64_t>(buffer());
}

Memory::~Memory() {
  ++device_.frees;
  const auto turn = take_turn(device_);
  if (is_mapped()) {
    cl.EnqueueUnmapMemObject(device_.housekeeping(), buffer(), info.host_pointer, 0, nullptr,
                             nullptr);
    cl.Finish(device_.housekeeping());
  }
  buffer_.reset();
  svm_.reset();
}

}  // namespace keel::opencl

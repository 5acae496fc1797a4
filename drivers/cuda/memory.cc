#include "drivers/cuda/memory.h"

#include <algorithm>
#include <map>

namespace keel::cuda {
namespace {

// cuMemFree waits for every running kernel, and meanwhile holds up all launches in the process. A
// free on an empty stream does neither. Not every system has that, nor every kind of memory.
bool free_without_waiting(CUdeviceptr address) {
  CUstream created = nullptr;
  if (cu.StreamCreateWithPriority(&created, CU_STREAM_NON_BLOCKING, 0) != CUDA_SUCCESS)
    return false;
  const Stream stream(created);
  if (cu.MemFreeAsync(address, stream.get()) != CUDA_SUCCESS) return false;
  cu.StreamSynchronize(stream.get());  // Only then does the memory go back.
  return true;
}

class Allocated final : public Memory {
 public:
  Allocated(CUcontext context, keel_memory_kind_t kind, uint64_t size)
      : context_(context),
        on_host_(kind == KEEL_MEMORY_PINNED || kind == KEEL_MEMORY_FINE_GRAINED) {
    const Current current(context);
    CUdeviceptr address = 0;
    if (on_host_) {
      check(cu.MemHostAlloc(&info.host_pointer, size,
                            CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
            "allocate");
      address = reinterpret_cast<CUdeviceptr>(info.host_pointer);
    } else if (kind == KEEL_MEMORY_MANAGED) {
      check(cu.MemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL), "allocate");
      info.host_pointer = reinterpret_cast<void*>(address);
    } else {
      check(cu.MemAlloc(&address, size), "allocate");
    }
    if (kind != KEEL_MEMORY_MANAGED) allocated_in = context;
    info.size = size;
    info.device_address = info.native[0] = address;
  }

  ~Allocated() override {
    const Current current(context_);
    if (on_host_) {
      cu.MemFreeHost(info.host_pointer);
    } else if (!free_without_waiting(info.device_address)) {
      cu.MemFree(info.device_address);
    }
  }

 private:
  CUcontext context_;
  const bool on_host_;
};

// CUDA refuses overlapping registrations. So a range registers only the parts that are new, and
// shares the segments that cover the rest.
class Segment;

struct Registry {
  static Registry& get() {
    static auto* const kRegistry = new Registry;
    return *kRegistry;
  }

  std::mutex mutex;  // Guards the map, and every segment's birth and death.
  std::map<uintptr_t, std::weak_ptr<Segment>> by_end;
};

// Where the range that another library has pinned at `byte` ends, or 0 if there is none.
uintptr_t end_of_foreign_pin(uintptr_t byte) {
  CUdeviceptr start = 0;
  size_t size = 0;
  if (cu.MemHostGetDevicePointer(&start, reinterpret_cast<void*>(byte), 0) != CUDA_SUCCESS)
    return 0;
  constexpr std::string_view kAction = "find out how much is already pinned";
  check(cu.PointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, byte), kAction);
  check(cu.PointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, byte), kAction);
  return start + size;
}

class Segment {
 public:
  // Memory that another library has pinned is used as it is. The segment then ends where that
  // library's range does, if that comes before `limit`.
  Segment(CUcontext context, uintptr_t begin, uintptr_t limit, driver::Loan loan)
      : begin(begin), end(limit), context_(context), loan_(std::move(loan)) {
    const Current current(context);
    const uintptr_t foreign_end = end_of_foreign_pin(begin);
    owned_ = foreign_end <= begin;
    if (!owned_) {
      end = std::min(limit, foreign_end);
      return;
    }
    const CUresult result =
        cu.MemHostRegister(reinterpret_cast<void*>(begin), end - begin,
                           CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    check(result, result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                      ? "pin the memory, since another library has pinned a part of it"
                      : "pin the memory, which must be writable");
  }
  Segment(const Segment&) = delete;

  ~Segment() {
    const Current current(context_);
    if (owned_) cu.MemHostUnregister(reinterpret_cast<void*>(begin));
    Registry::get().by_end.erase(end);
  }

  const uintptr_t begin;
  uintptr_t end;

 private:
  CUcontext context_;
  driver::Loan loan_;
  bool owned_ = false;
};

class Registered final : public Memory {
 public:
  Registered(CUcontext context, void* pointer, uint64_t size, const driver::Loan& borrowed) {
    const auto begin = reinterpret_cast<uintptr_t>(pointer);
    const uintptr_t end = begin + size;
    info = {.size = size, .device_address = begin, .host_pointer = pointer, .native = {begin}};
    Registry& registry = Registry::get();
    const std::lock_guard lock(registry.mutex);
    std::vector<std::shared_ptr<Segment>> segments;
    for (uintptr_t at = begin; at < end; at = segments.back()->end) {
      const auto found = registry.by_end.upper_bound(at);
      std::shared_ptr<Segment> segment =
          found == registry.by_end.end() ? nullptr : found->second.lock();
      if (!segment || segment->begin > at) {
        segment = std::make_shared<Segment>(
            context, at, segment ? std::min(segment->begin, end) : end, borrowed);
        registry.by_end.emplace(segment->end, segment);
      }
      segments.push_back(std::move(segment));
      if (at != begin) seams.push_back(at - begin);
    }
    segments_ = std::move(segments);
  }

  ~Registered() override {
    const std::lock_guard lock(Registry::get().mutex);
    segments_.clear();
  }

 private:
  std::vector<std::shared_ptr<Segment>> segments_;
};

}  // namespace

std::unique_ptr<driver::Memory> Device::allocate(keel_memory_kind_t kind, uint64_t size) {
  return std::make_unique<Allocated>(context_, kind, size);
}

std::unique_ptr<driver::Memory> Device::register_memory(void* pointer, uint64_t size,
                                                        const driver::Loan& loan) {
  return std::make_unique<Registered>(context_, pointer, size, loan);
}

// CUDA knows what any library has pinned. Only a registration can lie between the two ends.
bool Device::maps(const void* memory, uint64_t size) noexcept {
  const auto begin = reinterpret_cast<uintptr_t>(memory);
  const OutsideCaptures outside_captures;
  for (const uintptr_t byte : {begin, begin + size - 1}) {
    CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void* answer = &type;
    if (cu.PointerGetAttributes(1, &which, &answer, byte) != CUDA_SUCCESS || type != 0) return true;
  }
  Registry& registry = Registry::get();
  const std::unique_lock lock(registry.mutex, std::try_to_lock);
  return !lock || registry.by_end.upper_bound(begin) != registry.by_end.lower_bound(begin + size);
}

}  // namespace keel::cuda

#include "drivers/cuda/virtual_memory.h"

#include "drivers/support/mapped_pages.h"

namespace keel::cuda {
namespace {

// CUDA unmaps only whole mappings, so each page is an allocation of its own.
class Growable final : public Reserved {
 public:
  Growable(CUcontext context, const CUmemAllocationProp& kind, uint64_t size, uint64_t page_size)
      : Reserved(context, kind, size), pages_(page_size, [this](uint64_t page) {
          cu.MemUnmap(info.device_address + page, pages_.page_size);
        }) {
    allocated_in = context;
  }
  ~Growable() override { decommit(0, info.size); }

  void commit(uint64_t offset, uint64_t size) override {
    const Current current(context_);
    pages_.add(
        offset, size, [&](uint64_t page) { map_page(page); }, [&] { allow_access(offset, size); });
  }

  void decommit(uint64_t offset, uint64_t size) noexcept override {
    const Current current(context_);
    pages_.remove(offset, size);
  }

 private:
  void map_page(uint64_t page) const {
    CUmemGenericAllocationHandle handle = 0;
    check(cu.MemCreate(&handle, pages_.page_size, &kind_, 0), "allocate");
    const CUresult result = cu.MemMap(info.device_address + page, pages_.page_size, 0, handle, 0);
    cu.MemRelease(handle);  // The mapping keeps the memory.
    check(result, "map the memory");
  }

  driver::MappedPages pages_;
};

}  // namespace

Reserved::Reserved(CUcontext context, const CUmemAllocationProp& kind, uint64_t size)
    : context_(context), kind_(kind) {
  const Current current(context_);
  CUdeviceptr address = 0;
  const std::string action = base::concat("reserve ", base::byte_count(size), " of addresses");
  const CUresult result = cu.MemAddressReserve(&address, size, 0, 0, 0);
  // The size is the only value that can be invalid.
  check(result == CUDA_ERROR_INVALID_VALUE ? CUDA_ERROR_OUT_OF_MEMORY : result, action);
  info = {.size = size, .device_address = address, .native = {address}};
}

Reserved::~Reserved() {
  const Current current(context_);
  cu.MemAddressFree(info.device_address, info.size);
}

void Reserved::allow_access(uint64_t offset, uint64_t size) const {
  const CUmemAccessDesc access{kind_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(cu.MemSetAccess(info.device_address + offset, size, &access, 1),
        "allow access to the memory");
}

std::unique_ptr<driver::Memory> Device::reserve(uint64_t size) {
  return std::make_unique<Growable>(context_, device_memory(), size, info.growable_page_size);
}

}  // namespace keel::cuda

// Memory whose addresses are reserved apart from what is mapped there.
#pragma once

#include "drivers/cuda/memory.h"

namespace keel::cuda {

// The unit in which memory of this kind is allocated and mapped.
inline CUresult ask_page_size(const CUmemAllocationProp& kind, size_t& size) {
  return cu.MemGetAllocationGranularity(&size, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
}

// Addresses with nothing behind them. A derived class unmaps what it has mapped.
class Reserved : public Memory {
 public:
  Reserved(CUcontext context, const CUmemAllocationProp& kind, uint64_t size);
  ~Reserved() override;

 protected:
  // Needs the context. Lets the GPU read and write a mapped range.
  void allow_access(uint64_t offset, uint64_t size) const;

  CUcontext context_;
  const CUmemAllocationProp kind_;
};

}  // namespace keel::cuda

// Turns copies and fills into the pieces that CUDA can do, for a stream or a graph alike.
#pragma once

#include "drivers/cuda/api.h"
#include "keel/driver.h"

namespace keel::cuda {

class TransferSink {
 public:
  // In the order of the calls. A copy of one row has no pitches.
  virtual void copy(const CUDA_MEMCPY3D& copy) = 0;
  // Only elements of 4 bytes come in several rows.
  virtual void set(const CUDA_MEMSET_NODE_PARAMS& set) = 0;

 protected:
  ~TransferSink() = default;
};

void translate(const keel_driver_copy_t& copy, TransferSink& sink);
void translate(const keel_driver_fill_t& fill, TransferSink& sink);

}  // namespace keel::cuda

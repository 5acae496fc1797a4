// What the stand-in does in place of running a kernel. It knows the conformance suite's `stir` and
// the driver's own kernels by name, and takes any other for `stir`.
#pragma once

#include <cuda.h>

#include <functional>
#include <string>

// The device's handle for a node whose grid it can set.
struct DeviceNode {
  bool is_enabled = true;
};

struct CUfunc_st {
  std::string name;
  bool has_prologue = false;  // As in drivers/cuda/ptx_patch.h.
  bool waits = false;         // Its prologue lets it launch early.
  bool is_loaded = true;
};

namespace keel::stand_in {

using Step = std::function<void()>;

// Reads the arguments now.
Step call(const CUfunc_st& function, void** arguments);

}  // namespace keel::stand_in

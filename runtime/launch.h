// Checks a launch against its kernel and its device.
#pragma once

#include "keel/operation.h"
#include "runtime/module.h"
#include "runtime/work.h"

namespace keel::runtime {

// In two steps, since the first may compile and the second runs under a queue's lock.
class Launch {
 public:
  // Checks the kernel and the workgroup size.
  Launch(const keel_launch_t* given, Hardware& hardware);

  // Checks and copies the rest.
  void record(Work& work) const;

 private:
  void provide_local_block();
  uint64_t record_grid(keel_driver_launch_t& launch) const;
  void record_extensions(keel_driver_launch_t& launch) const;

  const keel_launch_t desc_;
  Kernel& kernel_;
  WorkgroupSize size_;
  const Variant* variant_;
  uint32_t local_bytes_ = desc_.local_bytes;
};

// The size of the one block that holds the dynamic local memory and then the local arguments, for a
// variant that takes those as offsets. arguments.cc.
uint64_t local_block_bytes(const keel_launch_t& desc, const Variant& variant);

// Fills `work` with the arguments of `desc`. arguments.cc.
void record_arguments(const keel_launch_t& desc, const Module& module, const Variant& variant,
                      Work& work);

}  // namespace keel::runtime

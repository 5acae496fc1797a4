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
  uint64_t record_grid(keel_driver_launch_t& launch) const;
  void record_extensions(keel_driver_launch_t& launch) const;

  const keel_launch_t desc_;
  Kernel& kernel_;
  WorkgroupSize size_;
  const Variant* variant_;
};

// Fills `work` with the arguments of `desc`. arguments.cc.
void record_arguments(const keel_launch_t& desc, const Module& module, const Variant& variant,
                      Work& work);

}  // namespace keel::runtime

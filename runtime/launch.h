// Checks a launch against its kernel and its device.
#pragma once

#include "keel/operation.h"
#include "runtime/module.h"
#include "runtime/work.h"

namespace keel::runtime {

// In two steps, since the first may compile and the second runs under a queue's lock.
class Launch {
 public:
  // Checks the kernel and the geometry.
  Launch(const keel_launch_t* given, Hardware& hardware);

  // Checks and copies the arguments.
  void record(Work& work) const;

 private:
  void read_grid();
  void read_extensions();

  const keel_launch_t desc_;
  Kernel& kernel_;
  const Variant* variant_;
  keel_driver_launch_t launch_{};
};

// Fills `work` with the arguments of `desc`, and `launch` with pointers to them. arguments.cc.
void record_arguments(const keel_launch_t& desc, const Module& module, const Variant& variant,
                      Work& work, keel_driver_launch_t& launch);

}  // namespace keel::runtime

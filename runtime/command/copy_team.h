// Threads that help one other, the leader, to copy boxes within the host's memory.
//
// The helpers take a while to wake, so they stay from one box to the next, and the leader never
// waits for them to come. It only waits for the parts that they have taken.
#pragma once

#include "runtime/device/physical_device.h"
#include "runtime/memory/box.h"

namespace keel::runtime {

class CopyTeam {
 public:
  CopyTeam(PhysicalDevice& physical, uint64_t helpers);
  CopyTeam(const CopyTeam&) = delete;
  ~CopyTeam();

  // As copy_box.
  void copy(const HostBox& source, const HostBox& target, const Extent& extent, Reader reader);

 private:
  class Shared;

  Ref<Shared> shared_;  // Null without helpers. One that comes too late still finds this.
};

}  // namespace keel::runtime

// Checks a launch against its kernel and its device.
#pragma once

#include <optional>

#include "keel/operation.h"
#include "runtime/code/kernel.h"
#include "runtime/command/work.h"

namespace keel::runtime {

struct Extensions {
  std::optional<keel_launch_cluster_t> cluster;
  std::optional<keel_launch_indirect_t> indirect;
  std::optional<keel_launch_services_t> services;
};

Extensions read_extensions(const keel_launch_t& desc);

class Launch {
 public:
  // Checks the kernel and the workgroup size.
  Launch(const keel_launch_t* given, PhysicalDevice& physical);

  // The extension, or the defaults for a kernel that takes services without one.
  std::optional<keel_launch_services_t> services() const;

  // True for an indirect grid and for the services of keel/kernel.h: see Checked.
  bool needs_the_host() const {
    return variant_->wants_services ||
           (desc_.extensions && (extensions().indirect || extensions().services));
  }

  // Checks and copies the rest.
  void record(Work& work) const;

 private:
  Extensions extensions() const { return read_extensions(desc_); }
  void provide_local_block();
  void record_checks(Work& work) const;
  void record_grid(keel_driver_launch_t& launch) const;

  const keel_launch_t desc_;
  Kernel& kernel_;
  WorkgroupSize size_;
  const Variant* variant_;
  uint32_t local_bytes_ = desc_.local_bytes;
};

// Refuses a grid that is too large, or does not fit its clusters. Gives the number of work-items,
// which stops counting once the launch is heavy.
uint64_t check_grid(const keel_driver_launch_t& launch, const Kernel& kernel);

}  // namespace keel::runtime

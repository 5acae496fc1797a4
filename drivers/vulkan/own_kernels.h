// The driver's own kernels, and the launches of them that stand in for other commands.
#pragma once

#include <array>
#include <mutex>

#include "drivers/support/driver.h"

namespace keel::vulkan {

class Device;

class OwnKernels {
 public:
  struct Launch {
    driver::Kernel& kernel;
    uint32_t workgroups;
    std::array<uint8_t, 48> arguments;
  };

  explicit OwnKernels(Device& device) : device_(device) {}

  // Whether this is a copy or a fill that `transfer` takes.
  bool can_transfer(const driver::Command& command) const;
  // These compile their kernel at the first call.
  Launch transfer(const driver::Command& command);
  // For an indirect launch. It leaves the grid to dispatch just after the guard's word.
  Launch check_grid(const driver::Command& command);

 private:
  Launch launch_of(std::unique_ptr<driver::Kernel>& kernel, const char* file, uint32_t workgroups,
                   const auto& arguments);

  Device& device_;
  std::mutex mutex_;  // Guards the kernels.
  std::unique_ptr<driver::Kernel> transfer_;
  std::unique_ptr<driver::Kernel> check_grid_;
};

}  // namespace keel::vulkan

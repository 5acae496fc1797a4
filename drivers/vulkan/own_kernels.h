// The driver's own kernels, and the launches of them that stand in for other commands.
#pragma once

#include <array>
#include <functional>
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

  // They only serve among the caller's kernels, so they are compiled with the first of those.
  void compile(const std::function<std::unique_ptr<driver::Kernel>(driver::Bytes)>& create);

  // Whether this is a copy or a fill that `transfer` takes.
  bool can_transfer(const driver::Command& command) const;
  Launch transfer(const driver::Command& command) const;
  // For an indirect launch. It leaves the grid to dispatch just after the guard's word.
  Launch check_grid(const driver::Command& command) const;

 private:
  Device& device_;
  std::mutex mutex_;  // Guards compiling.
  std::unique_ptr<driver::Kernel> transfer_;
  std::unique_ptr<driver::Kernel> check_grid_;
};

}  // namespace keel::vulkan

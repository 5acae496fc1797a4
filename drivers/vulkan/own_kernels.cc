#include "drivers/vulkan/own_kernels.h"

#include <cstring>

#include "base/arithmetic.h"
#include "base/embedded_files.h"
#include "codeobj/bytes.h"
#include "drivers/support/regions.h"
#include "drivers/vulkan/memory.h"

namespace keel::vulkan {

base::EmbeddedFiles own_code();

namespace {

constexpr uint64_t kMostTransferBytes = 64 * base::kKibibyte;
constexpr uint32_t kTransferWorkgroup = 128;  // As in transfer.comp.

uint64_t address_of(keel_driver_memory_t* memory, uint64_t offset) {
  return memory ? driver::as<Memory>(memory).info.device_address + offset : 0;
}

// As in transfer.comp.
struct TransferArguments {
  std::array<uint8_t, 16> pattern{};
  uint64_t target = 0;
  uint64_t source = 0;
  uint64_t guard = 0;
  uint32_t count = 0;
};

OwnKernels::Launch launch_of(driver::Kernel& kernel, uint32_t workgroups, const auto& arguments) {
  OwnKernels::Launch launch{kernel, workgroups};
  static_assert(sizeof(arguments) <= sizeof(launch.arguments));
  std::memcpy(launch.arguments.data(), &arguments, sizeof(arguments));
  return launch;
}

}  // namespace

void OwnKernels::compile(
    const std::function<std::unique_ptr<driver::Kernel>(driver::Bytes)>& create) {
  if (!device_.physical.features12.bufferDeviceAddress) return;
  const std::lock_guard lock(mutex_);
  if (!transfer_) transfer_ = create(codeobj::as_bytes(own_code().find("transfer.spv")));
  if (!check_grid_) check_grid_ = create(codeobj::as_bytes(own_code().find("check_grid.spv")));
}

bool OwnKernels::can_transfer(const driver::Command& command) const {
  const auto fits = [](uint64_t size, uint64_t offsets) {
    return size <= kMostTransferBytes && (size | offsets) % sizeof(uint32_t) == 0;
  };
  const keel_driver_copy_t& copy = command.copy;
  if (!device_.physical.features12.bufferDeviceAddress) return false;
  if (command.type == KEEL_DRIVER_FILL) return fits(command.fill.size, command.fill.offset);
  return command.type == KEEL_DRIVER_COPY && driver::is_linear(copy) &&
         fits(copy.extent[0], copy.source.offset | copy.target.offset);
}

OwnKernels::Launch OwnKernels::transfer(const driver::Command& command) const {
  TransferArguments arguments{.guard = address_of(command.guard.memory, command.guard.offset)};
  if (command.type == KEEL_DRIVER_FILL) {
    arguments.pattern = std::to_array(command.fill.pattern);
    arguments.target = address_of(command.fill.memory, command.fill.offset);
    arguments.count = command.fill.size / sizeof(uint32_t);
  } else {
    arguments.target = address_of(command.copy.target.memory, command.copy.target.offset);
    arguments.source = address_of(command.copy.source.memory, command.copy.source.offset);
    arguments.count = command.copy.extent[0] / sizeof(uint32_t);
  }
  return launch_of(*transfer_, base::divide_up(arguments.count, kTransferWorkgroup), arguments);
}

OwnKernels::Launch OwnKernels::check_grid(const driver::Command& command) const {
  const keel_driver_launch_t& launch = command.launch;
  struct {
    uint64_t grid;
    uint64_t guard;
    uint32_t own;
    std::array<uint32_t, 3> most;
  } arguments{address_of(launch.grid_memory, launch.grid_offset),
              address_of(command.guard.memory, command.guard.offset), command.guard.own};
  for (size_t axis = 0; axis < 3; ++axis) {
    arguments.most[axis] = std::min<uint64_t>(
        device_.info.max_grid[axis], device_.info.max_work_items / launch.workgroup_size[axis]);
  }
  return launch_of(*check_grid_, 1, arguments);
}

}  // namespace keel::vulkan

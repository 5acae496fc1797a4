#include "drivers/hsa/transfer.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/embedded_files.h"
#include "codeobj/bytes.h"
#include "drivers/hsa/device.h"
#include "drivers/hsa/memory.h"

namespace keel::hsa {

base::EmbeddedFiles transfer_code();

namespace {

// In each dimension. Enough to fill any GPU, and the kernels stride over the rest.
constexpr uint64_t kMostGroups = 4096;

// Short rows share a workgroup.
keel_driver_launch_t shape(driver::Kernel& kernel, TransferArguments& arguments) {
  const auto [bytes, rows, slices] = arguments.extent;
  const uint64_t chunks = base::divide_up(bytes, kTransferChunk);
  const uint32_t width = std::bit_ceil(std::min<uint64_t>(chunks, kTransferGroupSize));
  const uint32_t height = std::min<uint64_t>(kTransferGroupSize / width, rows);
  const auto groups = [](uint64_t count, uint64_t size) -> uint32_t {
    return std::min(base::divide_up(count, size), kMostGroups);
  };
  const keel_driver_launch_t launch{
      .kernel = &kernel,
      .dimensions = 3,
      .grid = {groups(chunks, width), groups(rows, height), groups(slices, 1)},
      .workgroup_size = {width, height, 1},
      .packed_size = sizeof arguments,
      .packed = &arguments};
  std::ranges::copy(launch.grid, arguments.grid);
  std::copy_n(launch.workgroup_size, 2, arguments.workgroup_size);
  return launch;
}

uint64_t address_of(const auto& place) {
  return driver::as<Memory>(place.memory).address(place.offset);
}

}  // namespace

driver::Bytes TransferKernels::code_for(const Processor& processor) {
  return codeobj::as_bytes(transfer_code().find(processor.name + ".hsaco"));
}

TransferKernels::TransferKernels(Device& device)
    : module_(device, code_for(device.processor)),
      copy_(module_.create_kernel("copy", {})),
      fill_(module_.create_kernel("fill", {})),
      set_up_barrier_(device.processor.has_grid_barrier()
                          ? module_.create_kernel("set_up_barrier", {})
                          : nullptr) {}

keel_driver_launch_t TransferKernels::plan_grid_barrier(const keel_driver_launch_t& launch,
                                                        uint32_t& argument) const {
  argument = launch.grid[0] * launch.grid[1] * launch.grid[2] - 1;
  return {.kernel = set_up_barrier_.get(),
          .dimensions = 1,
          .grid = {1, 1, 1},
          .workgroup_size = {1, 1, 1},
          .packed_size = sizeof argument,
          .packed = &argument};
}

keel_driver_launch_t TransferKernels::plan(const keel_driver_copy_t& copy,
                                           TransferArguments& arguments) const {
  arguments = {.target = address_of(copy.target), .source = address_of(copy.source)};
  std::ranges::copy(copy.extent, arguments.extent);
  std::ranges::copy(copy.target.pitch, arguments.target_pitch);
  std::ranges::copy(copy.source.pitch, arguments.source_pitch);
  return shape(*copy_, arguments);
}

keel_driver_launch_t TransferKernels::plan(const keel_driver_fill_t& fill,
                                           TransferArguments& arguments) const {
  arguments = {.target = address_of(fill), .extent = {fill.size, 1, 1}};
  // Registered memory and variables may start anywhere.
  std::ranges::rotate_copy(fill.pattern, fill.pattern + -arguments.target % kTransferChunk,
                           reinterpret_cast<uint8_t*>(arguments.pattern));
  return shape(*fill_, arguments);
}

}  // namespace keel::hsa

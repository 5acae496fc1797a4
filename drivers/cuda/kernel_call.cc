#include "drivers/cuda/kernel_call.h"

#include <bit>

#include "base/arithmetic.h"
#include "drivers/cuda/memory.h"
#include "drivers/support/regions.h"

namespace keel::cuda {
namespace {

// Past these, the copy engines are faster than a kernel.
constexpr uint64_t kMostBytesOnDevice = base::kMebibyte;
constexpr uint64_t kMostBytesAcrossBus = 64 * base::kKibibyte;
constexpr uint32_t kTransferWorkgroup = 256;

uint64_t address_of(keel_driver_memory_t* memory, uint64_t offset) {
  return memory ? driver::as<Memory>(memory).info.device_address + offset : 0;
}

bool is_one_wave(const Device& device, const keel_driver_launch_t& launch) {
  const auto& [x, y, z] = launch.grid;
  const auto& [width, height, depth] = launch.workgroup_size;
  return device.runs_at_once(uint64_t{x} * y * z, width * height * depth);
}

bool is_special(const keel_driver_launch_t& launch) {
  return launch.cluster_size[0] != 0 || launch.flags != 0 ||
         driver::as<Kernel>(launch.kernel).special;
}

// Changed loads can make a large grid slower.
bool copy_can_serve(const Device& device, const keel_driver_launch_t& launch) {
  const auto& kernel = driver::as<Kernel>(launch.kernel);
  const auto& [width, height, depth] = launch.workgroup_size;
  return width * height * depth <= kernel.largest_copy_workgroup && !is_special(launch) &&
         (kernel.copy_loads != ReadOnlyLoads::kChanged || is_one_wave(device, launch));
}

// Only a node of a graph can start early. But a copy with changed loads is compiled a little
// differently, so whether that one runs must not depend on how launches were batched. An indirect
// launch is called off by the kernel that sets its grid, and needs no prologue.
bool uses_copy(const Device& device, const driver::Command& command, bool in_graph) {
  const keel_driver_launch_t& launch = command.launch;
  if (launch.grid_memory || !copy_can_serve(device, launch)) return false;
  const auto& kernel = driver::as<Kernel>(launch.kernel);
  return command.guard.memory || kernel.copy_loads == ReadOnlyLoads::kChanged ||
         (in_graph && kernel.launches_early() && is_one_wave(device, launch));
}

// Other memory, such as a constant or a peer's, may not be for this device's kernels to write.
bool suits_a_kernel(const Device& device, keel_driver_memory_t* handle, uint64_t bytes) {
  const auto& memory = driver::as<Memory>(handle);
  return memory.allocated_in == device.context() &&
         bytes <= (memory.info.host_pointer ? kMostBytesAcrossBus : kMostBytesOnDevice);
}

// The kernel that does a copy or a fill, or null.
const Kernel* transfer_kernel(const Device& device, const driver::Command& command) {
  const OwnKernels* own = device.own_kernels.load(std::memory_order_acquire);
  if (!own) return nullptr;
  const keel_driver_copy_t& copy = command.copy;
  const driver::Kernel* kernel = nullptr;
  if (command.type == KEEL_DRIVER_FILL &&
      suits_a_kernel(device, command.fill.memory, command.fill.size))
    kernel = own->fill.get();
  if (command.type == KEEL_DRIVER_COPY && driver::is_linear(copy) &&
      suits_a_kernel(device, copy.source.memory, copy.extent[0]) &&
      suits_a_kernel(device, copy.target.memory, copy.extent[0]))
    kernel = own->copy.get();
  return static_cast<const Kernel*>(kernel);
}

}  // namespace

NodeKind node_kind(const Device& device, const driver::Command& command) {
  const Kernel* kernel = nullptr;
  if (command.type == KEEL_DRIVER_LAUNCH) {
    if (is_special(command.launch)) return NodeKind::kFixed;
    if (command.launch.grid_memory) return NodeKind::kIndirect;
    if (!uses_copy(device, command, true)) return NodeKind::kKernel;
    kernel = &driver::as<Kernel>(command.launch.kernel);
  } else {
    kernel = transfer_kernel(device, command);
    if (!kernel || !kernel->copy) return NodeKind::kFixed;
  }
  const bool starts_early = kernel->launches_early() && kernel->copy_loads != ReadOnlyLoads::kKept;
  return starts_early ? NodeKind::kEarly : NodeKind::kKernel;
}

bool Device::can_guard(const driver::Command& command) noexcept {
  if (command.type != KEEL_DRIVER_LAUNCH) return node_kind(*this, command) != NodeKind::kFixed;
  const keel_driver_launch_t& launch = command.launch;
  if (!launch.grid_memory) return copy_can_serve(*this, launch);
  const OwnKernels* own = own_kernels.load(std::memory_order_acquire);
  return own && own->set_grid && !is_special(launch) &&
         address_of(launch.grid_memory, launch.grid_offset) % sizeof(uint32_t) == 0;
}

CUDA_KERNEL_NODE_PARAMS_v2 KernelCalls::translate(const driver::Command& command) {
  arguments_.clear();
  return command.type == KEEL_DRIVER_LAUNCH ? launch(command) : transfer(command);
}

CUDA_KERNEL_NODE_PARAMS_v2 KernelCalls::launch(const driver::Command& command) {
  const keel_driver_launch_t& launch = command.launch;
  const auto& kernel = driver::as<Kernel>(launch.kernel);
  for (const keel_driver_argument_t& argument : std::span(launch.arguments, launch.argument_count))
    arguments_.push_back(static_cast<uint8_t*>(const_cast<void*>(launch.packed)) +
                         argument.packed_offset);
  const bool is_copy = uses_copy(device_, command, in_graph_);
  if (is_copy) add_prologue_arguments(command, is_one_wave(device_, launch));
  const auto& [x, y, z] = launch.grid;
  const auto& [width, height, depth] = launch.workgroup_size;
  return {is_copy ? kernel.copy : kernel.function,
          x,
          y,
          z,
          width,
          height,
          depth,
          launch.local_bytes,
          arguments_.empty() ? nullptr : arguments_.data()};
}

CUDA_KERNEL_NODE_PARAMS_v2 KernelCalls::transfer(const driver::Command& command) {
  const bool is_fill = command.type == KEEL_DRIVER_FILL;
  const keel_driver_fill_t& fill = command.fill;
  const keel_driver_copy_t& copy = command.copy;
  const uint64_t size = is_fill ? fill.size : copy.extent[0];
  const uint64_t target = is_fill ? address_of(fill.memory, fill.offset)
                                  : address_of(copy.target.memory, copy.target.offset);
  const uint64_t source = is_fill ? 0 : address_of(copy.source.memory, copy.source.offset);
  const uint64_t all_bits = size | target | source;
  const uint32_t unit = all_bits % 16 == 0 ? 16 : all_bits % 4 == 0 ? 4 : 1;
  for (const uint64_t value : {target, size, uint64_t{unit}}) add_argument(value);
  if (is_fill) {
    for (const uint64_t half : std::bit_cast<std::array<uint64_t, 2>>(fill.pattern))
      add_argument(half);
  } else {
    add_argument(source);
  }
  const uint32_t threads = std::min<uint64_t>(size / unit, kTransferWorkgroup);
  const uint32_t groups = base::divide_up(size / unit, threads);
  add_prologue_arguments(command, device_.runs_at_once(groups, threads));
  return {
      transfer_kernel(device_, command)->copy, groups, 1, 1, threads, 1, 1, 0, arguments_.data()};
}

CUDA_KERNEL_NODE_PARAMS_v2 KernelCalls::set_grid(const driver::Command& command, void* node) {
  arguments_.clear();
  add_argument(reinterpret_cast<uint64_t>(node));
  add_argument(address_of(command.launch.grid_memory, command.launch.grid_offset));
  add_argument(address_of(command.guard.memory, command.guard.offset));
  add_argument(command.guard.own);
  for (const uint32_t most : device_.info.max_grid) add_argument(most);
  const auto& kernel = driver::as<Kernel>(device_.own_kernels.load()->set_grid.get());
  return {kernel.function, 1, 1, 1, 1, 1, 1, 0, arguments_.data()};
}

void KernelCalls::add_argument(uint64_t value) {
  arguments_.push_back(&(values_.at(arguments_.size()) = value));
}

void KernelCalls::add_prologue_arguments(const driver::Command& command, bool releases_next) {
  prologue_ = {address_of(command.guard.memory, command.guard.offset), command.guard.own,
               releases_next};
  arguments_.push_back(&prologue_);
}

std::span<CUlaunchAttribute> KernelCalls::attributes(const driver::Command& command) {
  if (command.type != KEEL_DRIVER_LAUNCH) return {};
  size_t count = 0;
  const auto [x, y, z] = command.launch.cluster_size;
  if (x != 0)
    attributes_[count++] = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                            .value = {.clusterDim = {x, y, z}}};
  if (command.launch.flags & KEEL_LAUNCH_COOPERATIVE)
    attributes_[count++] = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
  return std::span(attributes_).first(count);
}

}  // namespace keel::cuda

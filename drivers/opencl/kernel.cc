// Describes and launches kernels.
#include <algorithm>
#include <cstring>

#include "drivers/opencl/memory.h"
#include "drivers/opencl/module.h"

namespace keel::opencl {
namespace {

bool lacks_address(const keel_driver_argument_t& argument) {
  return argument.kind == KEEL_ARGUMENT_BUFFER && argument.memory &&
         !driver::as<Memory>(argument.memory).is_svm();
}

// A vendor may choose it for each kernel, or even make it the width of each launch's workgroup.
uint64_t subgroup_size(const Device& device, cl_kernel kernel, const keel_kernel_info_t& facts) {
  if (device.info.subgroup_size != 0) return device.info.subgroup_size;
  const auto size_with = [&](std::array<size_t, 3> workgroup) -> uint64_t {
    size_t size = 0;
    const bool told =
        device.has_subgroup_queries() &&
        cl.GetKernelSubGroupInfo(kernel, device.id(), CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                 sizeof(workgroup), &workgroup, sizeof(size), &size,
                                 nullptr) == CL_SUCCESS;
    return told && size > 0 ? size : KEEL_UNKNOWN;
  };
  const auto& [x, y, z] = facts.workgroup_size;
  if (x != 0) return size_with({x, y, z});
  const uint64_t size = size_with({facts.max_workgroup_size, 1, 1});
  return size == size_with({std::max<size_t>(facts.max_workgroup_size / 2, 1), 1, 1})
             ? size
             : KEEL_UNKNOWN;
}

}  // namespace

Kernel::Kernel(Device& device, cl_program program, const char* name, const codeobj::Kernel* known,
               DeclaredTypes& types)
    : device_(device),
      program_(program),
      name_(name),
      kernel_(program, name, device.has(KEEL_DRIVER_DEVICE_ADDRESSES)) {
  if (device.has(KEEL_DRIVER_DEVICE_ADDRESSES)) twin_.emplace(program, name, false);
  const auto ask = [&]<typename T>(cl_kernel_work_group_info what, T) {
    return query<T>(cl.GetKernelWorkGroupInfo, kernel_.get(), device.id(), what);
  };
  keel_kernel_info_t& facts = info.kernel;
  std::ranges::copy(ask(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, std::array<size_t, 3>{}),
                    facts.workgroup_size);
  facts.max_workgroup_size = ask(CL_KERNEL_WORK_GROUP_SIZE, size_t{});
  facts.local_bytes = ask(CL_KERNEL_LOCAL_MEM_SIZE, cl_ulong{});
  facts.scratch_bytes = ask(CL_KERNEL_PRIVATE_MEM_SIZE, cl_ulong{});
  facts.subgroup_size = subgroup_size(device, kernel_.get(), facts);

  facts.parameter_count = query<cl_uint>(cl.GetKernelInfo, kernel_.get(), CL_KERNEL_NUM_ARGS);
  names_.resize(facts.parameter_count);
  for (cl_uint index = 0; index < facts.parameter_count; ++index) {
    names_[index] = query_text(cl.GetKernelArgInfo, kernel_.get(), index, CL_KERNEL_ARG_NAME);
    keel_parameter_kind_t kind = parameter_kind(index);
    if (kind == KEEL_PARAMETER_UNKNOWN && known && index < known->parameters.size())
      kind = known->parameters[index].kind;
    const std::string type =
        query_text(cl.GetKernelArgInfo, kernel_.get(), index, CL_KERNEL_ARG_TYPE_NAME);
    parameters_.push_back({sizeof(keel_parameter_info_t), kind, names_[index].c_str(), KEEL_UNKNOWN,
                           KEEL_UNKNOWN, KEEL_UNKNOWN, KEEL_UNKNOWN, ""});
    types.describe(device, program, type, parameters_.back());
  }
  info.parameters = parameters_.data();
}

keel_parameter_kind_t Kernel::parameter_kind(cl_uint index) const {
  const auto space = query<cl_kernel_arg_address_qualifier>(cl.GetKernelArgInfo, kernel_.get(),
                                                            index, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  const auto access = query<cl_kernel_arg_access_qualifier>(cl.GetKernelArgInfo, kernel_.get(),
                                                            index, CL_KERNEL_ARG_ACCESS_QUALIFIER);
  const std::string type =
      query_text(cl.GetKernelArgInfo, kernel_.get(), index, CL_KERNEL_ARG_TYPE_NAME);
  if (space == 0) return KEEL_PARAMETER_UNKNOWN;
  // Only images and pipes have an access qualifier.
  if (access != CL_KERNEL_ARG_ACCESS_NONE || type == "sampler_t" || type == "queue_t")
    return KEEL_PARAMETER_OPAQUE;
  return space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? KEEL_PARAMETER_VALUE
         : space == CL_KERNEL_ARG_ADDRESS_LOCAL ? KEEL_PARAMETER_LOCAL
                                                : KEEL_PARAMETER_BUFFER;
}

void Kernel::launch(const keel_driver_launch_t& launch, cl_command_queue queue) {
  bool whole = launch.indirect_count == 0;
  bool imported = false;
  for (const keel_driver_argument_t& argument :
       std::span(launch.arguments, launch.argument_count)) {
    if (argument.kind != KEEL_ARGUMENT_BUFFER || !argument.memory) continue;
    whole &= argument.offset == 0 || lacks_address(argument);
    imported |= lacks_address(argument);
  }
  BoundKernel& kernel = !twin_ ? kernel_ : whole ? *twin_ : imported ? mixed_for(launch) : kernel_;
  kernel.launch(launch, device_.frees.load(std::memory_order_acquire), queue);
}

BoundKernel& Kernel::mixed_for(const keel_driver_launch_t& launch) {
  std::vector<bool> imported(launch.argument_count);
  std::transform(launch.arguments, launch.arguments + imported.size(), imported.begin(),
                 lacks_address);
  const std::lock_guard lock(mixed_mutex_);
  return mixed_.try_emplace(std::move(imported), program_, name_.c_str(), true).first->second;
}

BoundKernel::BoundKernel(cl_program program, const char* name, bool by_address)
    : kernel_(make<KernelHandle>(base::concat("create the kernel ", name), cl.CreateKernel, program,
                                 name)),
      by_address_(by_address),
      last_(query<cl_uint>(cl.GetKernelInfo, get(), CL_KERNEL_NUM_ARGS)) {}

void BoundKernel::check_size(uint32_t index, uint64_t size) {
  const std::vector<uint8_t> zeros(size);
  const std::lock_guard lock(mutex_);
  last_[index] = {};
  check(cl.SetKernelArg(get(), index, size, zeros.data()), "set it");
}

bool BoundKernel::changes(cl_uint index, const void* bytes, size_t size) {
  Last now{0, size};
  if (size == 4) std::memcpy(&now.bits, bytes, 4);
  if (size == 8) std::memcpy(&now.bits, bytes, 8);
  const Last before = std::exchange(last_[index], now);
  return (size != 4 && size != 8) || before.size != size || before.bits != now.bits;
}

cl_int BoundKernel::set_argument(cl_uint index, const keel_driver_launch_t& launch,
                                 std::vector<Buffer>& windows) {
  const keel_driver_argument_t& argument = launch.arguments[index];
  if (argument.kind == KEEL_ARGUMENT_LOCAL)
    return cl.SetKernelArg(get(), index, argument.size, nullptr);
  if (argument.kind == KEEL_ARGUMENT_VALUE) {
    const void* value = static_cast<const uint8_t*>(launch.packed) + argument.packed_offset;
    return changes(index, value, argument.size)
               ? cl.SetKernelArg(get(), index, argument.size, value)
               : CL_SUCCESS;
  }
  const auto* memory = static_cast<const Memory*>(argument.memory);
  if (by_address_ && !lacks_address(argument)) {
    const void* pointer = memory ? memory->pointer(argument.offset) : nullptr;
    return changes(index, &pointer, sizeof(pointer))
               ? cl.SetKernelArgSVMPointer(get(), index, pointer)
               : CL_SUCCESS;
  }
  cl_mem buffer = memory && argument.size > 0 ? memory->buffer() : nullptr;
  if (buffer && argument.offset > 0) {
    const cl_buffer_region region{argument.offset, argument.size};
    windows.push_back(make<Buffer>("pass part of a buffer", cl.CreateSubBuffer, buffer, 0,
                                   CL_BUFFER_CREATE_TYPE_REGION, &region));
    buffer = windows.back().get();
    last_[index] = {};
  } else if (!changes(index, &buffer, sizeof(cl_mem))) {
    return CL_SUCCESS;
  }
  return cl.SetKernelArg(get(), index, sizeof(cl_mem), &buffer);
}

void BoundKernel::set_indirect(const keel_driver_launch_t& launch) {
  indirect_.clear();
  for (keel_driver_memory_t* handle : std::span(launch.indirect, launch.indirect_count)) {
    if (const auto& memory = driver::as<Memory>(handle); memory.is_svm())
      indirect_.push_back(memory.pointer(0));
  }
  // Vendors may refuse an empty list, so it gets a null pointer instead.
  void* nothing = nullptr;
  const cl_int error = cl.SetKernelExecInfo(get(), CL_KERNEL_EXEC_INFO_SVM_PTRS,
                                            std::max<size_t>(indirect_.size(), 1) * sizeof(void*),
                                            indirect_.empty() ? &nothing : indirect_.data());
  if (!indirect_.empty()) check(error, "pass the indirect buffers");
}

void BoundKernel::launch(const keel_driver_launch_t& launch, uint64_t frees,
                         cl_command_queue queue) {
  std::vector<Buffer> windows;  // The enqueued launch holds its own references.
  const std::lock_guard lock(mutex_);
  if (std::exchange(frees_, frees) != frees) std::ranges::fill(last_, Last{});
  for (cl_uint index = 0; index < launch.argument_count; ++index) {
    if (const cl_int error = set_argument(index, launch, windows); error != CL_SUCCESS)
        [[unlikely]] {
      last_[index] = {};
      fail_with(error, base::concat("set argument ", index));
    }
  }
  if (launch.indirect_count > 0 || !indirect_.empty()) set_indirect(launch);

  std::array<size_t, 3> global{};
  std::array<size_t, 3> local{};
  for (int axis = 0; axis < 3; ++axis) {
    local[axis] = launch.workgroup_size[axis];
    global[axis] = local[axis] * launch.grid[axis];
  }
  check(cl.EnqueueNDRangeKernel(queue, get(), launch.dimensions, nullptr, global.data(),
                                local.data(), 0, nullptr, nullptr),
        "launch a kernel");
}

}  // namespace keel::opencl

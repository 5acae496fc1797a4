// Describes and launches kernels.
#include "drivers/opencl/memory.h"
#include "drivers/opencl/module.h"

namespace keel::opencl {
namespace {

// OpenCL tells no sizes, but the language fixes those of its scalars.
uint64_t scalar_size(std::string_view type) {
  if (type == "char" || type == "uchar") return 1;
  if (type == "short" || type == "ushort" || type == "half") return 2;
  if (type == "int" || type == "uint" || type == "float") return 4;
  return type == "long" || type == "ulong" || type == "double" ? 8 : KEEL_UNKNOWN;
}

}  // namespace

Kernel::Kernel(Device& device, cl_program program, const char* name, const codeobj::Kernel* known)
    : device_(device),
      kernel_(make<KernelHandle>(base::concat("create the kernel ", name), cl.CreateKernel, program,
                                 name)) {
  const auto ask = [&]<typename T>(cl_kernel_work_group_info what, T) {
    return query<T>(cl.GetKernelWorkGroupInfo, kernel_.get(), device.id(), what);
  };
  keel_kernel_info_t& facts = info.kernel;
  std::ranges::copy(ask(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, std::array<size_t, 3>{}),
                    facts.workgroup_size);
  facts.max_workgroup_size = ask(CL_KERNEL_WORK_GROUP_SIZE, size_t{});
  facts.local_bytes = ask(CL_KERNEL_LOCAL_MEM_SIZE, cl_ulong{});
  facts.scratch_bytes = ask(CL_KERNEL_PRIVATE_MEM_SIZE, cl_ulong{});
  if (device.info.subgroup_size != 0) facts.subgroup_size = device.info.subgroup_size;

  facts.parameter_count = query<cl_uint>(cl.GetKernelInfo, kernel_.get(), CL_KERNEL_NUM_ARGS);
  names_.resize(facts.parameter_count);
  last_arguments_.resize(facts.parameter_count);
  for (cl_uint index = 0; index < facts.parameter_count; ++index) {
    names_[index] = query_text(cl.GetKernelArgInfo, kernel_.get(), index, CL_KERNEL_ARG_NAME);
    keel_parameter_kind_t kind = parameter_kind(index);
    if (kind == KEEL_PARAMETER_UNKNOWN && known && index < known->parameters.size())
      kind = known->parameters[index].kind;
    const uint64_t size =
        scalar_size(query_text(cl.GetKernelArgInfo, kernel_.get(), index, CL_KERNEL_ARG_TYPE_NAME));
    parameters_.push_back({sizeof(keel_parameter_info_t), kind, names_[index].c_str(), size,
                           KEEL_UNKNOWN, KEEL_UNKNOWN, KEEL_UNKNOWN});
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

void Kernel::check_size(uint32_t index, uint64_t size) {
  const std::vector<uint8_t> zeros(size);
  const std::lock_guard lock(mutex_);
  last_arguments_[index].clear();
  check(cl.SetKernelArg(kernel_.get(), index, size, zeros.data()), "set it");
}

bool Kernel::remember(cl_uint index, const void* bytes, size_t size) {
  const std::string_view given(static_cast<const char*>(bytes), size);
  if (last_arguments_[index] == given) return false;
  last_arguments_[index] = given;
  return true;
}

void Kernel::set_argument(cl_uint index, const keel_driver_launch_t& launch,
                          std::vector<Buffer>& windows) {
  const keel_driver_argument_t& argument = launch.arguments[index];
  cl_kernel kernel = kernel_.get();
  cl_int error = CL_SUCCESS;
  if (argument.kind == KEEL_ARGUMENT_VALUE) {
    const void* value = static_cast<const uint8_t*>(launch.packed) + argument.packed_offset;
    if (remember(index, value, argument.size))
      error = cl.SetKernelArg(kernel, index, argument.size, value);
  } else if (argument.kind == KEEL_ARGUMENT_LOCAL) {
    error = cl.SetKernelArg(kernel, index, argument.size, nullptr);
  } else if (device_.has(KEEL_DRIVER_DEVICE_ADDRESSES)) {
    const void* pointer =
        argument.memory ? driver::as<Memory>(argument.memory).pointer(argument.offset) : nullptr;
    if (remember(index, &pointer, sizeof(pointer)))
      error = cl.SetKernelArgSVMPointer(kernel, index, pointer);
  } else {
    cl_mem buffer = argument.memory && argument.size > 0
                        ? driver::as<Memory>(argument.memory).buffer()
                        : nullptr;
    if (buffer && argument.offset > 0) {
      const cl_buffer_region region{argument.offset, argument.size};
      buffer = windows
                   .emplace_back(make<Buffer>("pass part of a buffer", cl.CreateSubBuffer, buffer,
                                              0, CL_BUFFER_CREATE_TYPE_REGION, &region))
                   .get();
    }
    error = cl.SetKernelArg(kernel, index, sizeof(cl_mem), &buffer);
  }
  if (error == CL_SUCCESS) return;
  last_arguments_[index].clear();
  fail_with(error, base::concat("set argument ", index));
}

void Kernel::launch(const keel_driver_launch_t& launch, cl_command_queue queue) {
  std::vector<Buffer> windows;  // The enqueued launch holds its own references.
  const std::lock_guard lock(mutex_);
  if (const uint64_t frees = device_.frees; std::exchange(frees_, frees) != frees) {
    for (std::string& last : last_arguments_) last.clear();
  }
  for (cl_uint index = 0; index < launch.argument_count; ++index)
    set_argument(index, launch, windows);

  if (launch.indirect_count > 0 || !indirect_.empty()) {
    indirect_.clear();
    for (keel_driver_memory_t* memory : std::span(launch.indirect, launch.indirect_count)) {
      indirect_.push_back(driver::as<Memory>(memory).pointer(0));
    }
    // Vendors may refuse an empty list, so it gets a null pointer instead.
    void* nothing = nullptr;
    const cl_int error = cl.SetKernelExecInfo(kernel_.get(), CL_KERNEL_EXEC_INFO_SVM_PTRS,
                                              std::max<size_t>(indirect_.size(), 1) * sizeof(void*),
                                              indirect_.empty() ? &nothing : indirect_.data());
    if (!indirect_.empty()) check(error, "pass the indirect buffers");
  }

  std::array<size_t, 3> global{};
  std::array<size_t, 3> local{};
  for (int axis = 0; axis < 3; ++axis) {
    local[axis] = launch.workgroup_size[axis];
    global[axis] = local[axis] * launch.grid[axis];
  }
  check(cl.EnqueueNDRangeKernel(queue, kernel_.get(), launch.dimensions, nullptr, global.data(),
                                local.data(), 0, nullptr, nullptr),
        "launch a kernel");
}

}  // namespace keel::opencl

// A kernel's handle, and the workgroup sizes that it can take.
#include "runtime/code_object/signature.h"
#include "runtime/module.h"

namespace keel::runtime {
namespace {

// The library's comparison calls memcmp.
bool same(const WorkgroupSize& a, const WorkgroupSize& b) {
  return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

uint64_t work_items(const WorkgroupSize& size) {
  return base::saturating_multiply(uint64_t{size[0]} * size[1], size[2]);
}

}  // namespace

void check_workgroup_size(const std::string& kernel, const WorkgroupSize& size,
                          const Hardware& hardware, uint32_t most) {
  const keel_driver_device_info_t& info = hardware.info;
  most = std::min(most, info.max_workgroup_size);
  if (work_items(size) > most || work_items(size) == 0) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a workgroup of ", describe(size), " is too ",
         work_items(size) ? "large" : "small", " for ", kernel, ", which takes 1 to ", most,
         " work-items on ", hardware.id,
         most < info.max_workgroup_size
             ? ". Its attributes, registers or private memory allow no more."
             : "");
  }
  for (size_t axis = 0; axis < 3; ++axis) {
    if (size[axis] > info.max_workgroup_extent[axis]) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a workgroup of ", describe(size), " is too large for ",
           hardware.id, ", whose limits are ", describe(std::to_array(info.max_workgroup_extent)));
    }
  }
}

void check_local_bytes(const std::string& kernel, uint64_t bytes, const Hardware& hardware) {
  if (bytes > hardware.info.max_local_bytes) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, kernel, " would use ", bytes, " bytes of local memory, and ",
         hardware.id, " has ", hardware.info.max_local_bytes);
  }
}

const Variant& Kernel::variant_for(WorkgroupSize& size) {
  const std::optional<WorkgroupSize>& own = variant.signature.workgroup_size;
  if ((size[0] | size[1] | size[2]) == 0) {
    if (!own || variant.signature.workgroup_size_is_open) [[unlikely]]
      fail(KEEL_ERROR_INVALID_ARGUMENT, name, " has no workgroup size of its own: give one");
    size = *own;
  }
  for (uint32_t& extent : size) extent = std::max(extent, 1u);
  const Variant& chosen = !own || same(size, *own) ? variant : resize(size);
  const uint32_t most = *chosen.signature.max_workgroup_size;
  if (size[0] > std::min(most, module->hardware.info.max_workgroup_extent[0]) ||
      (size[1] | size[2]) != 1) {
    check_workgroup_size(name, size, module->hardware, most);
  }
  return chosen;
}

const Variant& Kernel::resize(const WorkgroupSize& size) {
  const Variant* resized = last_resized_.load(std::memory_order_acquire);
  if (resized && same(*resized->signature.workgroup_size, size)) return *resized;
  Constants wanted = constants;
  bool settable = true;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (const auto id = variant.signature.workgroup_size_constants[axis]) {
      wanted[*id] = size[axis];
    } else {
      settable &= size[axis] == (*variant.signature.workgroup_size)[axis];
    }
  }
  if (settable) resized = &module->variant(name, wanted);
  // One constant may set several dimensions.
  if (!settable || resized->signature.workgroup_size != size) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, name, " was compiled for a workgroup of ",
         describe(*variant.signature.workgroup_size), ", and cannot take one of ", describe(size));
  }
  last_resized_.store(resized, std::memory_order_release);
  return *resized;
}

}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_module_kernel(keel_module_t* handle, const char* name, keel_kernel_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Module& module = Module::from(handle);
    result = hand_over(keel::base::make_ref<Kernel>(module, module.find_kernel(name), Constants()));
  });
}

void keel_kernel_retain(keel_kernel_t* kernel) { Kernel::retain_handle(kernel); }
void keel_kernel_release(keel_kernel_t* kernel) { Kernel::release_handle(kernel); }

keel_status_t keel_kernel_info(keel_kernel_t* kernel, keel_kernel_info_t* info) {
  return guard([&] {
    write_struct(info, kernel_info(Kernel::from(kernel).variant.signature), "the kernel info");
  });
}

keel_status_t keel_kernel_parameter(keel_kernel_t* kernel, uint32_t index,
                                    keel_parameter_info_t* info) {
  return guard([&] {
    const auto& parameters = Kernel::from(kernel).variant.signature.parameters;
    check_index(index, parameters.size(), "parameter");
    write_struct(info, parameter_info(parameters[index]), "the parameter info");
  });
}

keel_status_t keel_kernel_occupancy(keel_kernel_t* handle, uint32_t workgroup_size,
                                    uint64_t local_bytes, uint32_t* workgroups) {
  return guard([&] {
    cleared(workgroups);
    const Kernel& kernel = Kernel::from(handle);
    const keel::codeobj::Kernel& signature = kernel.variant.signature;
    Hardware& hardware = kernel.module->device->open();
    hardware.require(KEEL_DRIVER_OCCUPANCY);
    check_workgroup_size(kernel.name, {workgroup_size, 1, 1}, hardware,
                         *signature.max_workgroup_size);
    check_local_bytes(kernel.name,
                      keel::base::saturating_add(signature.local_bytes.value_or(0), local_bytes),
                      hardware);
    hardware.check(hardware.table.kernel_occupancy(kernel.variant.native.get(), workgroup_size,
                                                   local_bytes, workgroups));
  });
}

keel_status_t keel_kernel_specialize(keel_kernel_t* handle, uint32_t count, const uint32_t* ids,
                                     const uint64_t* values, keel_kernel_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    const Kernel& kernel = Kernel::from(handle);
    Constants constants = kernel.constants;
    for (uint32_t index = 0; index < count; ++index) {
      const uint32_t id = (&required(ids, "the array of ids"))[index];
      const uint64_t bits = (&required(values, "the array of values"))[index];
      const uint32_t size = kernel.module->find_constant(kernel.name, id).size;
      if (size < sizeof(bits) && bits >> (8 * size) != 0) {
        fail(KEEL_ERROR_INVALID_ARGUMENT, keel::base::hex(bits), " does not fit the ", size,
             " bytes of constant ", id);
      }
      constants[id] = bits;
    }
    result =
        hand_over(keel::base::make_ref<Kernel>(*kernel.module, kernel.name, std::move(constants)));
  });
}

keel_status_t keel_kernel_prepare(keel_kernel_t* kernel, const uint32_t workgroup_size[3]) {
  return guard([&] {
    required(workgroup_size, "the workgroup size");
    WorkgroupSize size = {workgroup_size[0], workgroup_size[1], workgroup_size[2]};
    Kernel::from(kernel).variant_for(size);
  });
}

// The calls of keel/module.h.
#include "keel/module.h"
#include "runtime/code/instances.h"
#include "runtime/code/kernel.h"
#include "runtime/code/load.h"
#include "runtime/code/signature.h"

using namespace keel::runtime;

keel_status_t keel_module_load(keel_device_t* device, const keel_module_desc_t* desc,
                               keel_module_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result =
        hand_over(load_module(Device::from(device), read_struct(desc, "the module descriptor")));
  });
}

void keel_module_retain(keel_module_t* module) { Module::retain_handle(module); }
void keel_module_release(keel_module_t* module) { Module::release_handle(module); }

uint32_t keel_module_kernel_count(keel_module_t* handle) {
  const Module* module = Module::find(handle);
  return module ? module->kernel_names.size() : 0;
}

const char* keel_module_kernel_name(keel_module_t* handle, uint32_t index) {
  return index < keel_module_kernel_count(handle)
             ? Module::find(handle)->kernel_names[index].c_str()
             : nullptr;
}

keel_status_t keel_module_variable(keel_module_t* handle, const char* name, keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Module& module = Module::from(handle);
    result = hand_over(module.variable(&required(name, "the variable's name")));
  });
}

keel_status_t keel_module_binary(keel_module_t* handle, const void** bytes, uint64_t* size) {
  return guard([&] {
    cleared(bytes);
    cleared(size);
    Module& module = Module::from(handle);
    module.device->open().require(KEEL_DRIVER_MODULE_BINARIES);
    const keel::codeobj::Bytes binary = module.binary();
    *bytes = binary.data();
    *size = binary.size();
  });
}

keel_status_t keel_module_kernel(keel_module_t* handle, const char* name, keel_kernel_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(load_kernel(Module::from(handle), name));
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
    uint32_t& result = cleared(workgroups);
    result = Kernel::from(handle).occupancy(workgroup_size, local_bytes);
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
    result = hand_over(make_ref<Kernel>(*kernel.module, kernel.name, std::move(constants)));
  });
}

keel_status_t keel_kernel_prepare(keel_kernel_t* kernel, const uint32_t workgroup_size[3]) {
  return guard([&] {
    required(workgroup_size, "the workgroup size");
    WorkgroupSize size = {workgroup_size[0], workgroup_size[1], workgroup_size[2]};
    Kernel::from(kernel).variant_for(size);
  });
}

#include "drivers/opencl/device.h"

#include <algorithm>

#include "base/settings.h"
#include "drivers/opencl/driver.h"
#include "drivers/opencl/oclgrind.h"
#include "drivers/support/forked_exit.h"
#include "drivers/support/held_addresses.h"

namespace keel::opencl {
namespace {

// From cl_nv_device_attribute_query.
constexpr cl_device_info kNvidiaBus = 0x4008;
constexpr cl_device_info kNvidiaSlot = 0x4009;
constexpr cl_device_info kNvidiaDomain = 0x400a;

void discover_on(cl_platform_id platform, driver::Discovery& found) {
  constexpr cl_device_type kTypes =
      CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
  cl_uint count = 0;
  check(cl.GetDeviceIDs(platform, kTypes, 0, nullptr, &count), "list its devices");
  std::vector<cl_device_id> devices(count);
  check(cl.GetDeviceIDs(platform, kTypes, count, devices.data(), nullptr), "list its devices");
  for (cl_device_id device : devices) {
    try {
      found.devices.push_back(std::make_unique<Device>(platform, device));
    } catch (const base::Failure& failure) {
      found.leave_out(query_text(cl.GetDeviceInfo, device, CL_DEVICE_NAME), failure.what());
    }
  }
}

void skip_platforms_exit_in_children(std::vector<cl_platform_id> platforms) {
  std::erase_if(platforms, [](cl_platform_id platform) {
    return query_text(cl.GetPlatformInfo, platform, CL_PLATFORM_EXTENSIONS).find("cl_khr_icd") ==
           std::string::npos;
  });
  driver::skip_exit_in_children([&](const base::LoadedLibrary& library) {
    return std::ranges::any_of(platforms, [&](auto* it) { return library.holds(vendor_of(it)); });
  });
}

driver::Discovery discover() {
  load_api();
  cl_uint count = 0;
  const cl_int error = cl.GetPlatformIDs(0, nullptr, &count);
  if (error == CL_PLATFORM_NOT_FOUND_KHR || (error == CL_SUCCESS && count == 0)) {
    base::fail(KEEL_ERROR_UNAVAILABLE,
               "the OpenCL loader found no platform. Install a GPU vendor's OpenCL driver, or ",
               "pocl-opencl-icd for the CPU.");
  }
  check(error, "list the OpenCL platforms");
  std::vector<cl_platform_id> platforms(count);
  check(cl.GetPlatformIDs(count, platforms.data(), nullptr), "list the OpenCL platforms");
  driver::Discovery found;
  for (cl_platform_id platform : platforms) {
    try {
      if (query_text(cl.GetPlatformInfo, platform, CL_PLATFORM_NAME) == "Oclgrind")
        guard_oclgrind(platform);
      discover_on(platform, found);
    } catch (const base::Failure& failure) {
      found.leave_out(query_text(cl.GetPlatformInfo, platform, CL_PLATFORM_NAME), failure.what());
    }
  }
  skip_platforms_exit_in_children(platforms);
  std::ranges::stable_sort(found.devices, {}, [](const auto& device) { return device->info.type; });
  return found;
}

}  // namespace

const keel_driver_t* driver_table() { return driver::table<discover>("opencl"); }

Device::Device(cl_platform_id platform, cl_device_id device)
    : platform_(platform), device_(device) {
  if (version_ < "OpenCL 1.2")
    base::fail(KEEL_ERROR_UNSUPPORTED, "it has \"", version_, "\", and Keel needs 1.2");
  if (!ask<cl_bool>(CL_DEVICE_AVAILABLE)) base::fail(KEEL_ERROR_UNAVAILABLE, "it is not available");
  read_identity();
  read_limits();
  read_features();
  read_language();
  add_text("opencl.platform", query_text(cl.GetPlatformInfo, platform, CL_PLATFORM_NAME));
  add_text("opencl.version", version_);
  add_text("opencl.c_version", ask_text(CL_DEVICE_OPENCL_C_VERSION));
  add_text("opencl.il_version", ask_text(CL_DEVICE_IL_VERSION));
  add_text("opencl.extensions", ask_text(CL_DEVICE_EXTENSIONS));
  add_number("opencl.clock_mhz", ask<cl_uint>(CL_DEVICE_MAX_CLOCK_FREQUENCY));
  add_number("opencl.cache", ask<cl_ulong>(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE), KEEL_PROPERTY_BYTES);
  add_number("opencl.constant_memory", ask<cl_ulong>(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
             KEEL_PROPERTY_BYTES);
}

bool Device::has_extension(std::string_view name) const {
  return base::concat(' ', ask_text(CL_DEVICE_EXTENSIONS), ' ')
             .find(base::concat(' ', name, ' ')) != std::string::npos;
}

std::string Device::physical_id() const {
  if (info.type == KEEL_DRIVER_CPU) return "cpu";
  if (has_extension("cl_khr_pci_bus_info")) {
    const auto pci = ask<cl_device_pci_bus_info_khr>(CL_DEVICE_PCI_BUS_INFO_KHR);
    return driver::pci_id(pci.pci_domain, pci.pci_bus, pci.pci_device, pci.pci_function);
  }
  if (has_extension("cl_nv_device_attribute_query")) {
    const auto slot = ask<cl_uint>(kNvidiaSlot);
    return driver::pci_id(ask<cl_uint>(kNvidiaDomain), ask<cl_uint>(kNvidiaBus), slot >> 3,
                          slot & 7);
  }
  return has_extension("cl_khr_device_uuid")
             ? driver::uuid_id(ask<std::array<uint8_t, 16>>(CL_DEVICE_UUID_KHR))
             : "";
}

void Device::read_identity() {
  info.name = keep(ask_text(CL_DEVICE_NAME));
  info.vendor = keep(ask_text(CL_DEVICE_VENDOR));
  info.driver_version = keep(ask_text(CL_DRIVER_VERSION));
  info.type = ask<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU ? KEEL_DRIVER_CPU
              : ask<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY)            ? KEEL_DRIVER_INTEGRATED
                                                                       : KEEL_DRIVER_DISCRETE;
  info.physical_id = keep(physical_id());
  info.target = "opencl";
  // An older device may list some for cl_khr_il_program, which has a function of its own.
  const std::string languages =
      version_ >= "OpenCL 2.1" && cl.CreateProgramWithIL ? ask_text(CL_DEVICE_IL_VERSION) : "";
  for (uint32_t minor = 0; minor < 10; ++minor) {
    if (languages.find(base::concat("SPIR-V_1.", minor)) == std::string::npos) continue;
    info.newest_code_version[0] = 1;
    info.newest_code_version[1] = minor;
  }
}

void Device::read_limits() {
  info.compute_units = ask<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
  info.total_memory = ask<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
  info.max_allocation = ask<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  info.max_local_bytes = ask<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE);
  info.max_workgroup_size = std::min<size_t>(ask<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE), INT32_MAX);
  if (has_extension("cl_nv_device_attribute_query"))
    info.subgroup_size = ask<cl_uint>(CL_DEVICE_WARP_SIZE_NV);
  auto extent = query_list<size_t>(cl.GetDeviceInfo, device_, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  extent.resize(3, 1);
  for (int axis = 0; axis < 3; ++axis) {
    info.max_workgroup_extent[axis] = std::min<size_t>(extent[axis], info.max_workgroup_size);
    info.max_grid[axis] = is_nvidia() && axis > 0 ? UINT16_MAX : INT32_MAX;
  }
  info.max_work_items = ask<cl_uint>(CL_DEVICE_ADDRESS_BITS) == 64 ? UINT64_MAX : UINT32_MAX;
  // A batch saves no launch, but it saves markers, and keeps Keel's and the vendor's code in cache.
  info.batch_size = 128;
  info.window = 768;
}

void Device::read_features() {
  info.features = KEEL_DRIVER_KNOWN_CODE_VERSION | KEEL_DRIVER_LOCAL_ARGUMENTS |
                  KEEL_DRIVER_MODULE_BINARIES | KEEL_DRIVER_TIMESTAMPS | KEEL_DRIVER_QUEUE_WAITS |
                  KEEL_DRIVER_NATIVE_STREAMS | KEEL_DRIVER_IMPORTED_MEMORY |
                  KEEL_DRIVER_IMPORTED_QUEUES | KEEL_DRIVER_NATIVE_WAITS;
  const auto svm =
      base::switch_setting("KEEL_OPENCL_SVM") && version_ >= "OpenCL 2.0" && cl.SVMAlloc
          ? ask<cl_device_svm_capabilities>(CL_DEVICE_SVM_CAPABILITIES)
          : 0;
  set_feature(KEEL_DRIVER_DEVICE_ADDRESSES | KEEL_DRIVER_SUBALLOCATION,
              svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
  set_feature(KEEL_DRIVER_PINNED_IN_KERNELS, svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER);
  set_feature(KEEL_DRIVER_FINE_GRAINED_MEMORY,
              (svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) && (svm & CL_DEVICE_SVM_ATOMICS));
  set_feature(KEEL_DRIVER_FLOAT64, ask<cl_device_fp_config>(CL_DEVICE_DOUBLE_FP_CONFIG));
  // AMD's runtime ends the process at a memory fault, and a CPU's kernel is the process.
  set_feature(KEEL_DRIVER_FAULT_CONTAINMENT, is_nvidia());
  // There an event adds a quarter to the cost of a launch, and clFinish spins.
  set_feature(KEEL_DRIVER_QUICK_DRAIN, is_nvidia());
  info.import_alignment = ask<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
  if (!has(KEEL_DRIVER_DEVICE_ADDRESSES)) info.binding_alignment[0] = info.import_alignment;
}

// Keel's compiler tells by the vendor's macros what it has to add, which comes to the same.
void Device::read_language() {
  const bool has_subgroups =
      has_extension("cl_khr_subgroups") || has_extension("cl_intel_subgroups") ||
      (version_ >= "OpenCL 3.0" && ask<cl_uint>(CL_DEVICE_MAX_NUM_SUB_GROUPS) > 0 && !is_nvidia());
  if (!has_subgroups && !is_nvidia()) info.subgroup_size = 1;
  info.features |= KEEL_DRIVER_PRINTF | KEEL_DRIVER_LARGE_ARGUMENTS |
                   (has_subgroups ? KEEL_DRIVER_SUBGROUPS : KEEL_DRIVER_EMULATED_SUBGROUPS);
  set_feature(KEEL_DRIVER_FLOAT16, has_extension("cl_khr_fp16"));
  set_feature(KEEL_DRIVER_INT64_ATOMICS, has_extension("cl_khr_int64_base_atomics") &&
                                             has_extension("cl_khr_int64_extended_atomics"));
  set_feature(KEEL_DRIVER_ORDERED_ATOMICS, version_ >= "OpenCL 2.0");
  set_feature(KEEL_DRIVER_FLOAT_ATOMICS, has_extension("cl_ext_float_atomics"));
}

// Version 3.0 is 2.0 with those of its features that the device has. NVIDIA takes older versions,
// but without the variadic macros that Keel's library is written with.
std::string Device::with_usable_version(std::string options, bool has_library) const {
  constexpr std::string_view kOption = "-cl-std=CL";
  const size_t start = options.rfind(kOption);
  if (start == std::string::npos || version_ < "OpenCL 3.0") return options;
  const size_t number = start + kOption.size();
  const auto is_version_2 = [](const cl_name_version& it) {
    return CL_VERSION_MAJOR(it.version) == 2;
  };
  const bool changes =
      is_nvidia()
          ? has_library && (options[number] == '1' || options[number] == '2')
          : options[number] == '2' &&
                std::ranges::none_of(query_list<cl_name_version>(cl.GetDeviceInfo, device_,
                                                                 CL_DEVICE_OPENCL_C_ALL_VERSIONS),
                                     is_version_2);
  return changes ? options.replace(number, 3, "3.0") : options;
}

Device::Handles Device::open() {
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform_)};
  if (!context_)
    context_ = make<Context>("create a context", cl.CreateContext, properties.data(), 1, &device_,
                             nullptr, nullptr);
  if (is_nvidia()) driver::HeldAddresses::watch("libnvidia-opencl.so");
  pocl_ = Pocl::of(platform_, device_);
  housekeeping_ = create_command_queue();
  return {reinterpret_cast<uint64_t>(context()), reinterpret_cast<uint64_t>(device_)};
}

std::unique_ptr<driver::Device> Device::import(const keel_native_t& native) {
  auto* foreign = reinterpret_cast<cl_context>(native.handles[0]);
  if (reinterpret_cast<cl_device_id>(native.handles[1]) != device_) return nullptr;
  if (!std::ranges::count(query_list<cl_device_id>(cl.GetContextInfo, foreign, CL_CONTEXT_DEVICES),
                          device_))
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the cl_device_id is not one of the context's");
  auto device = std::make_unique<Device>(platform_, device_);
  check(cl.RetainContext(foreign), "take the context");
  device->context_.reset(foreign);
  return device;
}

CommandQueue Device::create_command_queue(cl_command_queue_properties properties) const {
  return make<CommandQueue>("create a command queue", cl.CreateCommandQueue, context(), device_,
                            properties);
}

}  // namespace keel::opencl

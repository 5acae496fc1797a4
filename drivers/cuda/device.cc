#include "drivers/cuda/device.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/settings.h"
#include "drivers/cuda/driver.h"
#include "drivers/cuda/virtual_memory.h"

namespace keel::cuda {
namespace {

struct Attribute {
  const char* key;
  CUdevice_attribute which;
  keel_property_type_t type = KEEL_PROPERTY_NUMBER;
};

constexpr auto kAttributes = std::to_array<Attribute>({
    {"cuda.clock_khz", CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
    {"cuda.memory_clock_khz", CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
    {"cuda.memory_bus_bits", CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
    {"cuda.l2_cache", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, KEEL_PROPERTY_BYTES},
    {"cuda.constant_memory", CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, KEEL_PROPERTY_BYTES},
    {"cuda.shared_memory_per_sm", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
     KEEL_PROPERTY_BYTES},
    {"cuda.registers_per_sm", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
    {"cuda.threads_per_sm", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
    {"cuda.blocks_per_sm", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
    {"cuda.copy_engines", CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT},
    {"cuda.ecc", CU_DEVICE_ATTRIBUTE_ECC_ENABLED},
    {"cuda.compute_mode", CU_DEVICE_ATTRIBUTE_COMPUTE_MODE},
    {"cuda.kernel_timeout", CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT},
});

// From the release notes of the PTX ISA.
std::array<uint32_t, 2> newest_ptx(uint32_t major, uint32_t minor) {
  if (major == 12) return {8, minor >= 6 ? minor - 1 : minor};
  if (major == 13) return {9, minor};
  return {0, 0};
}

driver::Discovery discover() {
  load_api();
  int count = 0;
  check(cu.DeviceGetCount(&count), "count the GPUs");
  driver::Discovery found;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    try {
      found.devices.push_back(std::make_unique<Device>(ordinal));
    } catch (const base::Failure& failure) {
      found.leave_out(base::concat("GPU ", ordinal), failure.what());
    }
  }
  return found;
}

}  // namespace

const keel_driver_t* driver_table() { return driver::table<discover>("cuda"); }

Device::Device(int ordinal) : ordinal_(ordinal) {
  check(cu.DeviceGet(&device_, ordinal), "find the GPU");
  if (!attribute(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)) {
    base::fail(KEEL_ERROR_UNSUPPORTED, "it lacks unified addressing");
  }
  read_identity();
  read_limits();
  info.features = KEEL_DRIVER_FINE_GRAINED_MEMORY | KEEL_DRIVER_PINNED_IN_KERNELS |
                  KEEL_DRIVER_DEVICE_ADDRESSES | KEEL_DRIVER_SUBALLOCATION |
                  KEEL_DRIVER_DYNAMIC_LOCAL_MEMORY | KEEL_DRIVER_GLOBAL_VARIABLES |
                  KEEL_DRIVER_MODULE_BINARIES | KEEL_DRIVER_OCCUPANCY | KEEL_DRIVER_TIMESTAMPS |
                  KEEL_DRIVER_QUEUE_WAITS | KEEL_DRIVER_GRAPHS | KEEL_DRIVER_NATIVE_STREAMS |
                  KEEL_DRIVER_FAULT_CONTAINMENT | KEEL_DRIVER_FREE_MEMORY | KEEL_DRIVER_FLOAT64 |
                  KEEL_DRIVER_IMPORTED_MEMORY | KEEL_DRIVER_IMPORTED_QUEUES |
                  KEEL_DRIVER_NATIVE_WAITS | KEEL_DRIVER_NATIVE_SIGNALS |
                  KEEL_DRIVER_COSTLY_HOST_FREES | KEEL_DRIVER_GUARDS;
  info.features |= KEEL_DRIVER_FLOAT16 | KEEL_DRIVER_SUBGROUPS | KEEL_DRIVER_INT64_ATOMICS |
                   KEEL_DRIVER_ORDERED_ATOMICS | KEEL_DRIVER_FLOAT_ATOMICS |
                   KEEL_DRIVER_LARGE_ARGUMENTS | KEEL_DRIVER_COOPERATIVE_MATRICES |
                   KEEL_DRIVER_INTEGER_DOT_PRODUCTS;
  // Without concurrent access, the host would fault on a managed buffer while any kernel runs.
  set_feature(KEEL_DRIVER_MANAGED_MEMORY, attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS));
  set_feature(KEEL_DRIVER_REGISTERED_MEMORY,
              attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM));
  set_feature(KEEL_DRIVER_CLUSTERS, attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH));
  set_feature(KEEL_DRIVER_QUEUE_PRIORITY,
              attribute(CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED));
  set_feature(KEEL_DRIVER_COOPERATIVE_LAUNCH, attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH));
  set_feature(KEEL_DRIVER_SHARED_MEMORY,
              attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED));
  set_feature(KEEL_DRIVER_GROWABLE_MEMORY,
              attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED));
  info.features &= ~cu.missing_features;
  if (!accepted(ask_page_size(device_memory(), info.growable_page_size), "ask for the granularity"))
    info.features &= ~KEEL_DRIVER_GROWABLE_MEMORY;
  launches_early_ = base::switch_setting("KEEL_EARLY_LAUNCH") && cu.GraphAddDependencies &&
                    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 9;
  add_number("cuda.early_launch", launches_early_);
  add_number("cuda.ordinal", ordinal);
  for (const auto& [key, which, type] : kAttributes) add_number(key, attribute(which), type);
}

int Device::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(cu.DeviceGetAttribute(&value, which, device_), "read an attribute of the GPU");
  return value;
}

void Device::read_identity() {
  std::array<char, 256> name{};
  int version = 0;
  CUuuid uuid{};
  check(cu.DeviceGetName(name.data(), name.size() - 1, device_), "read the GPU's name");
  check(cu.DriverGetVersion(&version), "read the driver's version");
  check(cu.DeviceGetUuid(&uuid, device_), "read the GPU's UUID");
  const uint32_t major = version / 1000;
  const uint32_t minor = version % 1000 / 10;
  info.name = keep(name.data());
  info.vendor = "NVIDIA";
  info.driver_version = keep(base::concat("CUDA ", major, '.', minor));
  info.physical_id = keep(driver::pci_id(attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
                                         attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                                         attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID), 0));
  info.target = keep(base::concat("sm_", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)));
  std::ranges::copy(newest_ptx(major, minor), info.newest_code_version);
  info.type =
      attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) ? KEEL_DRIVER_INTEGRATED : KEEL_DRIVER_DISCRETE;
  add_text("cuda.uuid", driver::uuid_id(std::bit_cast<std::array<uint8_t, 16>>(uuid)));
}

void Device::read_limits() {
  check(cu.DeviceTotalMem(&info.total_memory, device_), "read the GPU's memory size");
  info.max_allocation = info.total_memory;
  info.compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info.max_local_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  info.subgroup_size = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  info.max_workgroup_size = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  for (int axis = 0; axis < 3; ++axis) {
    info.max_workgroup_extent[axis] =
        attribute(static_cast<CUdevice_attribute>(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis));
    info.max_grid[axis] =
        attribute(static_cast<CUdevice_attribute>(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis));
  }
  info.max_work_items = UINT64_MAX;
  most_workgroups_ =
      uint64_t{info.compute_units} * attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
  most_threads_ =
      uint64_t{info.compute_units} * attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  info.batch_size = 64;
  info.window = 768;  // A stream blocks its caller at about a thousand commands.
}

// The primary context, so that pointers are shared with other CUDA libraries in the process.
Device::Handles Device::open() {
  const OutsideCaptures outside_captures;
  if (!context_) check(cu.DevicePrimaryCtxRetain(&context_, device_), "create the GPU's context");
  const Current current(context_);
  progress_words.allocate();
  return {reinterpret_cast<uint64_t>(context_), static_cast<uint64_t>(device_)};
}

std::unique_ptr<driver::Device> Device::import(const keel_native_t& native) {
  auto* foreign = reinterpret_cast<CUcontext>(native.handles[0]);
  const Current current(foreign);
  CUdevice owner = 0;
  check(cu.CtxGetDevice(&owner), "ask the context for its GPU");
  if (owner != device_) return nullptr;
  auto device = std::make_unique<Device>(ordinal_);
  device->context_ = foreign;
  return device;
}

uint64_t Device::free_memory() {
  const Current current(context_);
  size_t free = 0;
  size_t total = 0;
  check(cu.MemGetInfo(&free, &total), "read the free memory");
  return free;
}

bool Device::reaches(driver::Device& other) {
  const auto& peer = static_cast<Device&>(other);
  const Current current(context_);
  int possible = 0;
  const CUresult asked = cu.DeviceCanAccessPeer(&possible, device_, peer.device_);
  if (asked != CUDA_ERROR_NOT_SUPPORTED) check(asked, "ask about peer access");
  const CUresult result =
      possible ? cu.CtxEnablePeerAccess(peer.context_, 0) : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  return result == CUDA_SUCCESS || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

// CUDA only tells the time between two events, as a float. A recent anchor keeps that exact.
uint64_t Device::read_clock(Event& event) {
  const std::lock_guard lock(clock_mutex_);
  float milliseconds = 0;
  if (anchor_)
    check(cu.EventElapsedTime(&milliseconds, anchor_.get(), event.get()), "read a timestamp");
  const uint64_t time = anchor_time_ + std::llround(milliseconds * 1e6);
  if (!anchor_ || milliseconds > 250) {
    std::swap(anchor_, event);
    anchor_time_ = time;
  }
  return time;
}

}  // namespace keel::cuda

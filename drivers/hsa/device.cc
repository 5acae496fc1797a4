#include "drivers/hsa/device.h"

#include <algorithm>
#include <charconv>

#include "base/settings.h"
#include "drivers/hsa/faults.h"
#include "drivers/hsa/memory.h"
#include "drivers/hsa/module.h"
#include "drivers/hsa/queue.h"

namespace keel::hsa {
namespace {

uint32_t number_setting(const char* name, uint32_t fallback, uint32_t least, uint32_t most) {
  const char* setting = base::text_setting(name);
  if (!setting) return fallback;
  const std::string_view text = setting;
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > most) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, name, " is \"", text, "\". Set it to a number from ",
               least, " to ", most, ".");
  }
  return value;
}

std::vector<hsa_amd_memory_pool_t> pools_of(hsa_agent_t agent) {
  return collect<hsa_amd_memory_pool_t>(api().hsa_amd_agent_iterate_memory_pools, agent);
}

std::optional<hsa_amd_memory_pool_t> find_pool(hsa_agent_t agent, uint64_t flags) {
  for (const hsa_amd_memory_pool_t pool : pools_of(agent)) {
    if (read_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GLOBAL &&
        read_info(pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) &&
        read_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) == flags) {
      return pool;
    }
  }
  return std::nullopt;
}

constexpr uint64_t kCoarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
constexpr uint64_t kFine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
constexpr uint64_t kKernarg = kFine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;

// A NUMA node may have no memory.
hsa_agent_t choose_host(hsa_agent_t gpu, std::span<const hsa_agent_t> cpus) {
  const auto nearest = find_info<hsa_agent_t>(gpu, kAgentNearestCpu);
  if (nearest && nearest->handle != 0 && find_pool(*nearest, kKernarg)) return *nearest;
  for (const hsa_agent_t cpu : cpus) {
    if (find_pool(cpu, kKernarg)) return cpu;
  }
  base::fail(KEEL_ERROR_UNAVAILABLE, "ROCr offers no host memory for kernel arguments");
}

// Some APUs have neither coarse-grained memory nor any of their own.
Pools choose_pools(hsa_agent_t gpu, hsa_agent_t host) {
  Pools pools{.kernarg = *find_pool(host, kKernarg)};
  pools.fine_grained = find_pool(host, kFine).value_or(pools.kernarg);
  pools.pinned = find_pool(host, kCoarse).value_or(pools.fine_grained);
  pools.device = find_pool(gpu, kCoarse).value_or(pools.pinned);
  return pools;
}

bool can_access(hsa_agent_t agent, hsa_amd_memory_pool_t pool) {
  hsa_amd_memory_pool_access_t access{};
  check(api().hsa_amd_agent_memory_pool_get_info(agent, pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS,
                                                 &access),
        "tell whether two agents are linked");
  return access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
}

// "gfx90a:xnack-", from "amdgcn-amd-amdhsa--gfx90a:xnack-".
std::string target_of(hsa_isa_t isa) {
  std::string name(read_info(isa, HSA_ISA_INFO_NAME_LENGTH) + 1, '\0');
  check(get_info(isa, HSA_ISA_INFO_NAME, name.data()), "name the GPU's instruction set");
  name.resize(name.find('\0'));
  const size_t start = name.find("gfx");
  return start == std::string::npos ? name : name.substr(start);
}

// ROCr tells no release number. Its extension's version is there from ROCm 5.7.
std::string rocr_version() {
  const auto major = find_info(System{}, kSystemExtensionMajor);
  return base::concat("HSA ", read_info(System{}, HSA_SYSTEM_INFO_VERSION_MAJOR), '.',
                      read_info(System{}, HSA_SYSTEM_INFO_VERSION_MINOR), ", AMD extension ",
                      major.value_or(1), '.',
                      find_info(System{}, kSystemExtensionMinor).value_or(0));
}

// ROCm 6.2 brought extension 1.6 and code object v6. It also ignores the flags of an allocation
// that it does not know, where earlier ones refuse them. 6.3 has the flag for executable memory.
bool is_rocm_6_2_or_later() {
  return std::pair(find_info(System{}, kSystemExtensionMajor).value_or(1),
                   find_info(System{}, kSystemExtensionMinor).value_or(0)) >=
         std::pair<uint64_t, uint64_t>(1, 6);
}

// Any others are generic ones.
hsa_isa_t first_isa(hsa_agent_t gpu) {
  const auto isas = collect<hsa_isa_t>(api().hsa_agent_iterate_isas, gpu);
  if (isas.empty()) base::fail(KEEL_ERROR_UNAVAILABLE, "ROCr knows no instruction set for it");
  return isas.front();
}

bool has_atomics(hsa_agent_t gpu, hsa_amd_memory_pool_t host_pool) {
  const auto ask = [&](hsa_amd_agent_memory_pool_info_t key, void* value) {
    check(api().hsa_amd_agent_memory_pool_get_info(gpu, host_pool, key, value),
          "describe the link between the GPU and the host");
  };
  uint32_t hops = 0;
  ask(HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, &hops);
  std::vector<hsa_amd_memory_pool_link_info_t> links(hops);
  if (hops > 0) ask(HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, links.data());
  return hops == 0 || links.front().atomic_support_64bit;
}

}  // namespace

Device::Device(hsa_agent_t gpu, std::span<const hsa_agent_t> cpus)
    : agent(gpu),
      host(choose_host(gpu, cpus)),
      pools(choose_pools(gpu, host)),
      isa(first_isa(gpu)),
      processor(target_of(isa)),
      has_executable_memory(is_rocm_6_2_or_later()),
      is_open_to_host(can_access(host, pools.device)),
      arguments_on_device(base::switch_setting("KEEL_HSA_DEVICE_ARGUMENTS") &&
                          processor.is_cdna3_or_4() && pools.device.handle != pools.pinned.handle &&
                          is_open_to_host),
      host_path_flush(
          read_info<hsa_amd_hdp_flush_t>(gpu, HSA_AMD_AGENT_INFO_HDP_FLUSH).HDP_MEM_FLUSH_CNTL),
      ticks_per_second(read_info(System{}, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)),
      stack_bytes(number_setting("KEEL_HSA_STACK_BYTES", 1024, 0, 128 << 10)),
      scheduler(gpu, number_setting("KEEL_HSA_QUEUES", 4, 1, 128)) {
  info.target = keep(target_of(isa));
  const std::string product = read_text(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME);
  info.name = keep(product.empty() ? processor.name : product);
  info.vendor = keep(read_text(agent, HSA_AGENT_INFO_VENDOR_NAME));
  info.driver_version = keep(rocr_version());
  const uint32_t location = read_info(agent, HSA_AMD_AGENT_INFO_BDFID);
  info.physical_id = keep(driver::pci_id(read_info(agent, HSA_AMD_AGENT_INFO_DOMAIN),
                                         location >> 8 & 0xff, location >> 3 & 31, location & 7));
  info.newest_code_version[0] = is_rocm_6_2_or_later() ? 6 : 5;
  const bool apu = read_info(agent, HSA_AGENT_INFO_PROFILE) == HSA_PROFILE_FULL ||
                   find_info(agent, kAgentMemoryProperties).value_or(0) & 1;
  info.type = apu ? KEEL_DRIVER_INTEGRATED : KEEL_DRIVER_DISCRETE;
  read_features();
  read_limits();
  list_properties();
}

void Device::read_features() {
  info.features = KEEL_DRIVER_IMPORTED_MEMORY | KEEL_DRIVER_NATIVE_WAITS |
                  KEEL_DRIVER_NATIVE_SIGNALS | KEEL_DRIVER_FINE_GRAINED_MEMORY |
                  KEEL_DRIVER_PINNED_IN_KERNELS | KEEL_DRIVER_DEVICE_ADDRESSES |
                  KEEL_DRIVER_SUBALLOCATION | KEEL_DRIVER_DYNAMIC_LOCAL_MEMORY |
                  KEEL_DRIVER_LOCAL_ARGUMENTS | KEEL_DRIVER_GLOBAL_VARIABLES |
                  KEEL_DRIVER_MODULE_BINARIES | KEEL_DRIVER_QUEUE_WAITS |
                  KEEL_DRIVER_NATIVE_STREAMS | KEEL_DRIVER_FAULT_CONTAINMENT | KEEL_DRIVER_FLOAT64;
  info.features |= KEEL_DRIVER_FLOAT16 | KEEL_DRIVER_SUBGROUPS | KEEL_DRIVER_INT64_ATOMICS |
                   KEEL_DRIVER_ORDERED_ATOMICS | KEEL_DRIVER_LARGE_ARGUMENTS;
  set_feature(KEEL_DRIVER_FREE_MEMORY, find_info(agent, kAgentFreeMemory).has_value());
  set_feature(KEEL_DRIVER_REGISTERED_MEMORY, api().has_locking());
  set_feature(KEEL_DRIVER_TIMESTAMPS, api().has_profiling());
  // Setting its priority is also the only way to learn that ROCr has stopped an imported queue.
  set_feature(KEEL_DRIVER_QUEUE_PRIORITY | KEEL_DRIVER_IMPORTED_QUEUES,
              api().hsa_amd_queue_set_priority != nullptr);
  set_feature(
      KEEL_DRIVER_MANAGED_MEMORY,
      api().has_svm() && find_info(System{}, HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED).value_or(0));
  // ROCr 6.3 maps only a GPU's own memory, which some APUs do not have.
  if (api().has_virtual_memory() && find_info(System{}, kSystemVirtualMemory).value_or(0) &&
      pools.device.handle != pools.pinned.handle) {
    info.features |= KEEL_DRIVER_GROWABLE_MEMORY;
    info.growable_page_size = Reservation::kPageSize;
  }
  const bool knows_occupancy = processor.unit_resources().has_value();
  set_feature(KEEL_DRIVER_OCCUPANCY, knows_occupancy);
  set_feature(KEEL_DRIVER_COOPERATIVE_LAUNCH,
              knows_occupancy &&
                  find_info(agent, HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES).value_or(0) &&
                  (!processor.has_grid_barrier() || TransferKernels::exist_for(processor)));
}

void Device::read_limits() {
  info.compute_units = read_info(agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  info.subgroup_size = read_info(agent, HSA_AGENT_INFO_WAVEFRONT_SIZE);
  info.total_memory = read_info(pools.device, HSA_AMD_MEMORY_POOL_INFO_SIZE);
  info.max_allocation = read_info(pools.device, HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE);
  for (const hsa_amd_memory_pool_t pool : pools_of(agent)) {
    if (read_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GROUP) {
      info.max_local_bytes = read_info(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE);
    }
  }
  info.max_workgroup_size = read_info(agent, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE);
  std::ranges::copy(read_info<std::array<uint16_t, 3>>(agent, HSA_AGENT_INFO_WORKGROUP_MAX_DIM),
                    info.max_workgroup_extent);
  std::ranges::copy(read_info<std::array<uint32_t, 3>>(agent, HSA_AGENT_INFO_GRID_MAX_DIM),
                    info.max_grid);
  for (const int axis : {1, 2}) {
    info.max_grid[axis] = std::min(info.max_grid[axis], processor.most_groups_in_y_and_z());
  }
  info.max_work_items = UINT32_MAX;
  info.batch_size = Queue::kBatchSize;
  info.window = Queue::kWindow;
}

Device::Handles Device::open() {
  report_faults_to(scheduler);
  uses_transfer_kernels_ = base::switch_setting("KEEL_HSA_TRANSFER_KERNELS");
  if (TransferKernels::exist_for(processor))
    own_kernels_ = std::make_unique<TransferKernels>(*this);
  return {agent.handle};
}

std::shared_ptr<Hostcalls> Device::hostcalls() {
  const std::lock_guard lock(hostcalls_mutex_);
  std::shared_ptr<Hostcalls> shared = hostcalls_.lock();
  if (!shared && has_atomics(agent, pools.fine_grained)) {
    hostcalls_ = shared = std::make_shared<Hostcalls>(*this);
  }
  return shared;
}

uint64_t Device::free_memory() { return read_info(agent, kAgentFreeMemory); }

// Both ways, since either GPU's DMA engine may do a copy.
bool Device::reaches(driver::Device& peer) {
  const auto& other = static_cast<const Device&>(peer);
  return can_access(agent, other.pools.device) && can_access(other.agent, pools.device);
}

std::unique_ptr<driver::Memory> Device::allocate(keel_memory_kind_t kind, uint64_t size) {
  if (kind == KEEL_MEMORY_DEVICE) {
    auto memory = is_open_to_host ? nullptr : Memory::allocate_for_hip(*this, size);
    return memory ? std::move(memory) : Memory::allocate(*this, pools.device, size, false);
  }
  if (kind == KEEL_MEMORY_MANAGED) return Memory::allocate_managed(*this, size);
  const bool fine = kind == KEEL_MEMORY_FINE_GRAINED;
  return Memory::allocate(*this, fine ? pools.fine_grained : pools.pinned, size, true);
}

std::unique_ptr<driver::Memory> Device::reserve(uint64_t size) {
  return Memory::reserve(*this, size);
}

std::unique_ptr<driver::Memory> Device::register_memory(void* pointer, uint64_t size,
                                                        const driver::Loan&) {
  return Memory::lock(*this, pointer, size);
}

std::unique_ptr<driver::Module> Device::load(driver::Bytes code, const char*) {
  // The loader waits for the GPU, which a fault has stopped.
  scheduler.refuse_if_lost();
  return std::make_unique<Module>(*this, code);
}

std::unique_ptr<driver::Queue> Device::create_queue(int32_t priority) {
  return std::make_unique<Queue>(*this, priority > 0);
}

std::unique_ptr<driver::Queue> Device::import_queue(uint64_t native) {
  return std::make_unique<Queue>(*this, false, reinterpret_cast<hsa_queue_t*>(native));
}

}  // namespace keel::hsa

// The properties that rocminfo shows, but for those that every Keel device has.
#include "drivers/hsa/device.h"

namespace keel::hsa {
namespace {

struct Attribute {
  const char* name;
  uint32_t key;
  keel_property_type_t type = KEEL_PROPERTY_NUMBER;
};

constexpr keel_property_type_t kBytes = KEEL_PROPERTY_BYTES;

constexpr Attribute kSystemAttributes[] = {
    {"timestamp_hertz", HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY},
    {"max_signal_wait", HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT},
    {"mwaitx", kSystemMwaitx},
    {"dmabuf", kSystemDmabuf},
};

constexpr Attribute kAgentAttributes[] = {
    {"node", HSA_AGENT_INFO_NODE},
    {"driver_node", HSA_AMD_AGENT_INFO_DRIVER_NODE_ID},
    {"chip_id", HSA_AMD_AGENT_INFO_CHIP_ID},
    {"asic_revision", HSA_AMD_AGENT_INFO_ASIC_REVISION},
    {"bdf_id", HSA_AMD_AGENT_INFO_BDFID},
    {"clock_megahertz", HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY},
    {"memory_clock_megahertz", HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY},
    {"memory_bus_bits", HSA_AMD_AGENT_INFO_MEMORY_WIDTH},
    {"cache_line", HSA_AMD_AGENT_INFO_CACHELINE_SIZE, kBytes},
    {"dies", kAgentDies},
    {"shader_engines", HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES},
    {"shader_arrays_per_engine", HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE},
    {"simds_per_compute_unit", HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU},
    {"max_waves_per_compute_unit", HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU},
    {"max_grid_work_items", HSA_AGENT_INFO_GRID_MAX_SIZE},
    {"max_fbarriers", HSA_AGENT_INFO_FBARRIER_MAX_SIZE},
    {"max_queues", HSA_AGENT_INFO_QUEUES_MAX},
    {"min_queue_packets", HSA_AGENT_INFO_QUEUE_MIN_SIZE},
    {"max_queue_packets", HSA_AGENT_INFO_QUEUE_MAX_SIZE},
    {"dma_engines", kAgentDmaEngines},
    {"watch_points", HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS},
    {"fast_float16", HSA_AGENT_INFO_FAST_F16_OPERATION},
    {"coherent_host_access", HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS},
    {"iommu", kAgentIommu},
    {"packet_processor_microcode", kAgentMicrocode},
    {"dma_microcode", kAgentDmaMicrocode},
};

constexpr Attribute kPoolAttributes[] = {
    {"size", HSA_AMD_MEMORY_POOL_INFO_SIZE, kBytes},
    {"allocatable", HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED},
    {"granule", HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE, kBytes},
    {"recommended_granule", kPoolRecommendedGranule, kBytes},
    {"alignment", HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT, kBytes},
    {"accessible_by_all", HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL},
};

using Names = std::initializer_list<std::string_view>;

std::string name_of(uint64_t value, Names names) {
  return value < names.size() ? std::string(names.begin()[value]) : std::to_string(value);
}

// Each name stands for `width` bits, from the lowest. A width of 8 reads an array of bool.
std::string names_of(uint64_t flags, Names names, int width = 1) {
  std::vector<std::string_view> present;
  for (const std::string_view name : names) {
    if (flags & 1) present.push_back(name);
    flags >>= width;
  }
  return base::join(present);
}

}  // namespace

void Device::list_properties() {
  const auto list = [&](auto object, std::span<const Attribute> attributes) {
    for (const auto& [name, key, type] : attributes) {
      if (const auto value = find_info(object, key)) {
        add_number(base::concat("hsa.", name), *value, type);
      }
    }
  };
  const auto add_name = [&](const char* name, auto object, uint32_t key, Names names) {
    add_text(name, name_of(read_info(object, key), names));
  };
  const Names rounding = {"default", "zero", "near"};
  add_text("hsa.name", read_text(agent, HSA_AGENT_INFO_NAME));
  add_text("hsa.uuid", read_text(agent, HSA_AMD_AGENT_INFO_UUID));
  add_text("hsa.features", names_of(read_info(agent, HSA_AGENT_INFO_FEATURE),
                                    {"kernel dispatch", "agent dispatch"}));
  add_name("hsa.profile", agent, HSA_AGENT_INFO_PROFILE, {"base", "full"});
  add_name("hsa.rounding", agent, HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE, rounding);
  add_name("hsa.queue_type", agent, HSA_AGENT_INFO_QUEUE_TYPE, {"multi", "single", "cooperative"});
  add_name("hsa.machine_model", System{}, HSA_SYSTEM_INFO_MACHINE_MODEL, {"small", "large"});
  add_name("hsa.endianness", System{}, HSA_SYSTEM_INFO_ENDIANNESS, {"little", "big"});
  list(System{}, kSystemAttributes);
  list(agent, kAgentAttributes);
  add_number("hsa.max_work_items_per_compute_unit",
             read_info(agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU) * info.subgroup_size);
  const auto caches = read_info<std::array<uint32_t, 4>>(agent, HSA_AGENT_INFO_CACHE_SIZE);
  for (size_t level = 0; level < caches.size(); ++level) {
    if (caches[level]) add_number(base::concat("hsa.cache.l", level + 1), caches[level], kBytes);
  }
  add_text("hsa.isa.machine_models",
           names_of(read_info(isa, HSA_ISA_INFO_MACHINE_MODELS), {"small", "large"}, 8));
  add_text("hsa.isa.profiles",
           names_of(read_info(isa, HSA_ISA_INFO_PROFILES), {"base", "full"}, 8));
  add_text("hsa.isa.rounding",
           names_of(read_info(isa, HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES), rounding, 8));
  add_text("hsa.argument_memory", arguments_on_device ? "device" : "host");
  list_pools("hsa.pool.", agent);
  list_pools("hsa.host_pool.", host);
}

void Device::list_pools(std::string_view prefix, hsa_agent_t owner) {
  size_t index = 0;
  for (const auto pool :
       collect<hsa_amd_memory_pool_t>(api().hsa_amd_agent_iterate_memory_pools, owner)) {
    const std::string stem = base::concat(prefix, index++, '.');
    const uint64_t segment = read_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT);
    add_text(stem + "segment", name_of(segment, {"global", "read-only", "private", "group"}));
    if (segment == HSA_AMD_SEGMENT_GLOBAL) {
      add_text(stem + "flags",
               names_of(read_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS),
                        {"kernarg", "fine-grained", "coarse-grained", "extended fine-grained"}));
    }
    for (const auto& [name, key, type] : kPoolAttributes) {
      if (const auto value = find_info(pool, key)) add_number(stem + name, *value, type);
    }
  }
}

}  // namespace keel::hsa

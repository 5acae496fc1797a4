// ROCr's functions, found at run time, and the means to call them safely.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/failure.h"

namespace keel::hsa {

// The driver cannot do without these.
#define KEEL_HSA_FUNCTIONS(X)                  \
  X(hsa_agent_get_info)                        \
  X(hsa_agent_iterate_isas)                    \
  X(hsa_amd_agent_iterate_memory_pools)        \
  X(hsa_amd_agent_memory_pool_get_info)        \
  X(hsa_amd_agents_allow_access)               \
  X(hsa_amd_memory_async_copy)                 \
  X(hsa_amd_memory_fill)                       \
  X(hsa_amd_memory_pool_allocate)              \
  X(hsa_amd_memory_pool_free)                  \
  X(hsa_amd_memory_pool_get_info)              \
  X(hsa_amd_pointer_info)                      \
  X(hsa_amd_register_system_event_handler)     \
  X(hsa_code_object_reader_create_from_memory) \
  X(hsa_code_object_reader_destroy)            \
  X(hsa_executable_create_alt)                 \
  X(hsa_executable_destroy)                    \
  X(hsa_executable_freeze)                     \
  X(hsa_executable_get_symbol_by_name)         \
  X(hsa_executable_load_agent_code_object)     \
  X(hsa_executable_symbol_get_info)            \
  X(hsa_init)                                  \
  X(hsa_isa_get_info_alt)                      \
  X(hsa_iterate_agents)                        \
  X(hsa_queue_add_write_index_relaxed)         \
  X(hsa_queue_create)                          \
  X(hsa_queue_destroy)                         \
  X(hsa_queue_inactivate)                      \
  X(hsa_queue_load_read_index_scacquire)       \
  X(hsa_signal_create)                         \
  X(hsa_signal_destroy)                        \
  X(hsa_signal_load_scacquire)                 \
  X(hsa_signal_silent_store_relaxed)           \
  X(hsa_signal_store_screlease)                \
  X(hsa_signal_wait_scacquire)                 \
  X(hsa_status_string)                         \
  X(hsa_system_get_info)

// Each of these serves one capability, and is null if this ROCr lacks it.
#define KEEL_HSA_OPTIONAL_FUNCTIONS(X)      \
  X(hsa_amd_memory_lock)                    \
  X(hsa_amd_memory_unlock)                  \
  X(hsa_amd_profiling_get_dispatch_time)    \
  X(hsa_amd_profiling_set_profiler_enabled) \
  X(hsa_amd_queue_set_priority)             \
  X(hsa_amd_svm_attributes_get)             \
  X(hsa_amd_svm_attributes_set)

// ROCr's hsa_amd_vmem_alloc_handle_t and hsa_amd_memory_access_desc_t.
struct PhysicalMemory {
  uint64_t handle;
};
struct AgentAccess {
  hsa_access_permission_t permission;
  hsa_agent_t agent;
};

// These are optional too. They are newer than the oldest headers that Keel builds with, so each
// comes with its parameters.
#define KEEL_HSA_VIRTUAL_MEMORY_FUNCTIONS(X)                                                  \
  X(hsa_amd_vmem_address_free, void* start, size_t size)                                      \
  X(hsa_amd_vmem_address_reserve, void** start, size_t size, uint64_t wanted, uint64_t flags) \
  X(hsa_amd_vmem_handle_create, hsa_amd_memory_pool_t pool, size_t size, uint32_t type,       \
    uint64_t flags, PhysicalMemory* memory)                                                   \
  X(hsa_amd_vmem_handle_release, PhysicalMemory memory)                                       \
  X(hsa_amd_vmem_map, void* start, size_t size, size_t offset, PhysicalMemory memory,         \
    uint64_t flags)                                                                           \
  X(hsa_amd_vmem_set_access, void* start, size_t size, const AgentAccess* list, size_t count) \
  X(hsa_amd_vmem_unmap, void* start, size_t size)

struct Api {
  bool has_locking() const { return hsa_amd_memory_lock && hsa_amd_memory_unlock; }
  bool has_profiling() const {
    return hsa_amd_profiling_get_dispatch_time && hsa_amd_profiling_set_profiler_enabled;
  }
  bool has_svm() const { return hsa_amd_svm_attributes_get && hsa_amd_svm_attributes_set; }
  bool has_virtual_memory() const;

#define KEEL_HSA_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  KEEL_HSA_FUNCTIONS(KEEL_HSA_DECLARE)
  KEEL_HSA_OPTIONAL_FUNCTIONS(KEEL_HSA_DECLARE)
#undef KEEL_HSA_DECLARE
#define KEEL_HSA_DECLARE(name, ...) \
  hsa_status_t (*name)(__VA_ARGS__);  // NOLINT(bugprone-macro-parentheses)
  KEEL_HSA_VIRTUAL_MEMORY_FUNCTIONS(KEEL_HSA_DECLARE)
#undef KEEL_HSA_DECLARE
};

// The first call opens the library, or fails as unavailable.
const Api& api();

// "HSA_STATUS_ERROR_INVALID_ISA: The instruction set architecture is invalid (0x1017)".
std::string describe(hsa_status_t status);

// Throws unless the call that was to do `action` succeeded.
void check(hsa_status_t status, std::string_view action);

// Whether a query was answered. Lack of memory must not pass for something that ROCr does not know.
bool answered(hsa_status_t status);

// A handle that the function `Destroy` gives back.
template <typename T, auto Destroy>
class Owned {
 public:
  // `create(T*)` is the call that makes it.
  Owned(std::string_view action, auto create) { check(create(&handle_), action); }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { (api().*Destroy)(handle_); }

  T get() const { return handle_; }

 private:
  T handle_{};
};

// What one of ROCr's iterate functions visits.
template <typename T>
std::vector<T> collect(auto iterate, auto... owner) {
  std::vector<T> items;
  const auto visit = [](T item, void* list) noexcept {
    try {
      static_cast<std::vector<T>*>(list)->push_back(item);
      return HSA_STATUS_SUCCESS;
    } catch (const std::bad_alloc&) {
      return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    }
  };
  check(iterate(owner..., visit, &items), "list agents, pools or instruction sets");
  return items;
}

// Attributes that are newer than the oldest headers that Keel builds with.
enum : uint32_t {
  kSystemMwaitx = 0x203,
  kSystemDmabuf = 0x204,
  kSystemVirtualMemory = 0x205,
  kSystemExtensionMajor = 0x207,
  kSystemExtensionMinor = 0x208,
  kAgentFreeMemory = 0xA015,
  kAgentMicrocode = 0xA108,
  kAgentDmaMicrocode = 0xA109,
  kAgentDmaEngines = 0xA10A,
  kAgentIommu = 0xA110,
  kAgentDies = 0xA111,
  kAgentNearestCpu = 0xA113,
  kAgentMemoryProperties = 0xA114,
  kPoolRecommendedGranule = 18,
};

// The flag of hsa_amd_memory_pool_allocate, likewise.
constexpr uint32_t kAllocateExecutable = 1 << 2;

struct System {};

hsa_status_t get_info(System, uint32_t key, void* value);
hsa_status_t get_info(hsa_agent_t agent, uint32_t key, void* value);
hsa_status_t get_info(hsa_isa_t isa, uint32_t key, void* value);
hsa_status_t get_info(hsa_amd_memory_pool_t pool, uint32_t key, void* value);
hsa_status_t get_info(hsa_executable_symbol_t symbol, uint32_t key, void* value);

// Empty if this ROCr does not know the attribute. The default type takes any narrower integer too.
template <typename T = uint64_t>
std::optional<T> find_info(auto object, uint32_t key) {
  T value{};
  if (!answered(get_info(object, key, &value))) return std::nullopt;
  return value;
}

template <typename T = uint64_t>
T read_info(auto object, uint32_t key) {
  T value{};
  check(get_info(object, key, &value), "read attribute " + base::hex(key));
  return value;
}

// For the attributes of an agent that are at most 64 characters.
std::string read_text(hsa_agent_t agent, uint32_t key);

}  // namespace keel::hsa

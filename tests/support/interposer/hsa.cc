#include <array>

#include "drivers/hsa/api.h"
#include "tests/support/interposer/wrap.h"

namespace keel::interposer {
namespace {

struct Hsa {
  using Status = hsa_status_t;
  static constexpr Status kOutOfMemory = HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  static constexpr auto kInfallible =
      std::to_array<std::string_view>({"hsa_queue_inactivate", "hsa_status_string"});
  static constexpr auto kDestroyers = std::to_array<Lifetime>({
      {"hsa_amd_memory_lock", "hsa_amd_memory_unlock"},
      {"hsa_amd_memory_pool_allocate", "hsa_amd_memory_pool_free"},
      {"hsa_amd_vmem_address_reserve", "hsa_amd_vmem_address_free"},
      {"hsa_amd_vmem_handle_create", "hsa_amd_vmem_handle_release"},
      {"hsa_amd_vmem_map", "hsa_amd_vmem_unmap"},
      {"hsa_code_object_reader_create_from_memory", "hsa_code_object_reader_destroy"},
      {"hsa_executable_create_alt", "hsa_executable_destroy"},
      {"hsa_queue_create", "hsa_queue_destroy"},
      {"hsa_signal_create", "hsa_signal_destroy"},
  });
};

[[gnu::constructor]] void wrap_all() {
#define KEEL_EACH(name, ...) KEEL_WRAP(Hsa, #name, decltype(hsa::Api::name))
  KEEL_HSA_FUNCTIONS(KEEL_EACH)
  KEEL_HSA_OPTIONAL_FUNCTIONS(KEEL_EACH)
  KEEL_HSA_VIRTUAL_MEMORY_FUNCTIONS(KEEL_EACH)
}

}  // namespace
}  // namespace keel::interposer

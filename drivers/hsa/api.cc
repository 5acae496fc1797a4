#include "drivers/hsa/api.h"

#include <array>

#include "base/settings.h"
#include "base/shared_library.h"

namespace keel::hsa {
namespace {

base::SharedLibrary open_library() {
  if (const char* path = base::text_setting("KEEL_HSA_LIBRARY")) {
    return {path, "Correct KEEL_HSA_LIBRARY, or unset it."};
  }
  const std::string name = "libhsa-runtime64.so.1";
  try {
    return {name, "Install ROCr: libhsa-runtime64-1 on Debian and Ubuntu, or hsa-rocr from ROCm."};
  } catch (const base::Failure& missing) {
    // AMD's packages do not always put their folder on the loader's path.
    const char* root = base::text_setting("ROCM_PATH");
    try {
      return {base::concat(root ? root : "/opt/rocm", "/lib/", name), ""};
    } catch (const base::Failure&) {
      throw base::Failure(missing);
    }
  }
}

Api bind_functions() {
  const base::SharedLibrary library = open_library();
  Api functions{};
#define KEEL_HSA_BIND(name) library.bind(functions.name, #name);
  KEEL_HSA_FUNCTIONS(KEEL_HSA_BIND)
#undef KEEL_HSA_BIND
#define KEEL_HSA_FIND(name, ...) \
  functions.name = reinterpret_cast<decltype(functions.name)>(library.find(#name));
  KEEL_HSA_OPTIONAL_FUNCTIONS(KEEL_HSA_FIND)
  KEEL_HSA_VIRTUAL_MEMORY_FUNCTIONS(KEEL_HSA_FIND)
#undef KEEL_HSA_FIND
  return functions;
}

keel_status_t translate(hsa_status_t status) {
  switch (status) {
    case HSA_STATUS_ERROR_OUT_OF_RESOURCES:
    case HSA_STATUS_ERROR_INVALID_ALLOCATION:
      return KEEL_ERROR_OUT_OF_MEMORY;
    case HSA_STATUS_ERROR_INVALID_CODE_OBJECT:
    case HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED:
    case HSA_STATUS_ERROR_VARIABLE_UNDEFINED:
      return KEEL_ERROR_BAD_CODE_OBJECT;
    case HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS:
    case HSA_STATUS_ERROR_INVALID_ISA_NAME:
      return KEEL_ERROR_WRONG_TARGET;
    case HSA_STATUS_ERROR_INVALID_SYMBOL_NAME:
      return KEEL_ERROR_NOT_FOUND;
    default:
      return KEEL_ERROR_INTERNAL;
  }
}

// Each object has two enumerations of attributes, HSA's and AMD's, and the call takes the first.
template <typename Object, typename Key>
hsa_status_t ask(hsa_status_t (*get)(Object, Key, void*), Object object, uint32_t key,
                 void* value) {
  return get(object, static_cast<Key>(key), value);
}

}  // namespace

bool Api::has_virtual_memory() const {
#define KEEL_HSA_REQUIRE(name, ...) \
  if (!(name)) return false;
  KEEL_HSA_VIRTUAL_MEMORY_FUNCTIONS(KEEL_HSA_REQUIRE)
#undef KEEL_HSA_REQUIRE
  return true;
}

const Api& api() {
  static Api functions = bind_functions();
  return functions;
}

std::string describe(hsa_status_t status) {
  const char* known = nullptr;
  api().hsa_status_string(status, &known);
  std::string_view text = known ? known : "an unknown status";
  if (text.ends_with('.')) text.remove_suffix(1);
  return base::concat(text, " (", base::hex(status), ")");
}

void check(hsa_status_t status, std::string_view action) {
  if (status == HSA_STATUS_SUCCESS) return;
  base::fail(translate(status), "ROCr could not ", action, ": ", describe(status));
}

bool answered(hsa_status_t status) {
  if (status == HSA_STATUS_ERROR_OUT_OF_RESOURCES) check(status, "answer a query");
  return status == HSA_STATUS_SUCCESS;
}

hsa_status_t get_info(System, uint32_t key, void* value) {
  return api().hsa_system_get_info(static_cast<hsa_system_info_t>(key), value);
}

hsa_status_t get_info(hsa_agent_t agent, uint32_t key, void* value) {
  return ask(api().hsa_agent_get_info, agent, key, value);
}

hsa_status_t get_info(hsa_isa_t isa, uint32_t key, void* value) {
  return ask(api().hsa_isa_get_info_alt, isa, key, value);
}

hsa_status_t get_info(hsa_amd_memory_pool_t pool, uint32_t key, void* value) {
  return ask(api().hsa_amd_memory_pool_get_info, pool, key, value);
}

hsa_status_t get_info(hsa_executable_symbol_t symbol, uint32_t key, void* value) {
  return ask(api().hsa_executable_symbol_get_info, symbol, key, value);
}

std::string read_text(hsa_agent_t agent, uint32_t key) {
  return read_info<std::array<char, 65>>(agent, key).data();
}

}  // namespace keel::hsa

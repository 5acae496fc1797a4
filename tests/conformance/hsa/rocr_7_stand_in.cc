// Makes ROCr 6.3 on a simulated gfx942 answer as ROCr 7 does on a gfx950, which 6.3 does not know.
// It is loaded in ROCr's place, and every other function is found in the ROCr that it depends on.
#include <dlfcn.h>
#include <elf.h>

#include <cstring>
#include <list>
#include <string>

#pragma GCC visibility push(default)
#include <hsa/hsa.h>
#pragma GCC visibility pop

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t key, void* value) {
  const hsa_status_t status = REAL(hsa_isa_get_info_alt)(isa, key, value);
  if (key == HSA_ISA_INFO_NAME)
    std::memcpy(std::strstr(static_cast<char*>(value), "942"), "950", 3);
  return status;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t key, void* value) {
  if (key != HSA_AGENT_INFO_GRID_MAX_DIM) return REAL(hsa_agent_get_info)(agent, key, value);
  *static_cast<hsa_dim3_t*>(value) = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  return HSA_STATUS_SUCCESS;
}

// Takes only code for gfx950, and passes it on as code for gfx942.
hsa_status_t hsa_code_object_reader_create_from_memory(const void* code, size_t size,
                                                       hsa_code_object_reader_t* reader) {
  constexpr char kGfx942 = 0x4c;
  constexpr char kGfx950 = 0x4f;
  static auto& copies = *new std::list<std::string>;
  std::string& copy = copies.emplace_back(static_cast<const char*>(code), size);
  char& processor = copy.at(offsetof(Elf64_Ehdr, e_flags));
  if (processor != kGfx950) return HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
  processor = kGfx942;
  return REAL(hsa_code_object_reader_create_from_memory)(copy.data(), size, reader);
}

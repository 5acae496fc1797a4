#include "tests/support/amd_gpu/static_thunk.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <array>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "tests/support/amd_gpu/address_space.h"
#include "tests/support/amd_gpu/report.h"
#include "tests/support/amd_gpu/thunk.h"

namespace keel::amd_gpu {
namespace {

bool replaced = false;

// ROCm 6.3 put a word, OverrideEngineId, before VendorId.
HSAKMT_STATUS get_node_properties(HSAuint32 node, std::byte* out) {
  constexpr size_t kOverride = 72;
  constexpr size_t kRest = offsetof(HsaNodeProperties, VendorId);
  HsaNodeProperties properties;
  const HSAKMT_STATUS status = hsaKmtGetNodeProperties(node, &properties);
  const auto* bytes = reinterpret_cast<const std::byte*>(&properties);
  std::memcpy(out, bytes, kOverride);
  std::memset(out + kOverride, 0, 4);
  std::memcpy(out + kOverride + 4, bytes + kRest, sizeof properties - kRest);
  return status;
}

// It also put a word, RecSdmaEngIdMask, before a link's flags, which are its last.
HSAKMT_STATUS get_links(HSAuint32 node, HSAuint32 count, std::array<uint32_t, 13>* out) {
  std::vector<HsaIoLinkProperties> links(count);
  const HSAKMT_STATUS status = hsaKmtGetNodeIoLinkProperties(node, count, links.data());
  for (const HsaIoLinkProperties& link : links) {
    std::memcpy(out->data(), &link, 11 * sizeof(uint32_t));
    (*out)[11] = 0;
    (*out++)[12] = link.Flags.LinkProperty;
  }
  return status;
}

HSAKMT_STATUS not_supported() { return HSAKMT_STATUS_NOT_SUPPORTED; }

void* counterpart(std::string_view name) {
  if (name == "hsaKmtGetNodeProperties") return reinterpret_cast<void*>(get_node_properties);
  if (name == "hsaKmtGetNodeIoLinkProperties") return reinterpret_cast<void*>(get_links);
  static void* const simulator = dlopen("libhsakmt.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* own = dlsym(simulator, std::string(name).c_str());
  return own ? own : reinterpret_cast<void*>(not_supported);
}

void replace_functions(const link_map& rocr) {
  const base::MappedFile file(rocr.l_name);
  const uint8_t* bytes = file.bytes().data();
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(bytes);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(bytes + header.e_shoff),
                           header.e_shnum);
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    const auto* names = reinterpret_cast<const char*>(bytes + sections[table.sh_link].sh_offset);
    for (const Elf64_Sym& symbol :
         std::span(reinterpret_cast<const Elf64_Sym*>(bytes + table.sh_offset),
                   table.sh_size / sizeof(Elf64_Sym))) {
      const std::string_view name = names + symbol.st_name;
      // A name with a dot is a piece that the compiler split off a function.
      if (symbol.st_shndx == SHN_UNDEF || !name.starts_with("hsaKmt") ||
          name.find('.') != name.npos) {
        continue;
      }
      write_jump(rocr.l_addr + symbol.st_value, counterpart(name));
      replaced = true;
    }
  }
}

// Runs before any of ROCr's code, since ROCr depends on this library.
[[gnu::constructor]] void replace_static_thunk() {
  for (const link_map* library = _r_debug.r_map; library; library = library->l_next) {
    if (std::strstr(library->l_name, "libhsa-runtime64")) replace_functions(*library);
  }
}

}  // namespace

// For x86-64, where functions lie at least 16 bytes apart.
void write_jump(uint64_t from, void* to) {
  std::array<uint8_t, 12> code = {0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};  // Through rax.
  std::memcpy(&code[2], &to, sizeof to);
  void* page = reinterpret_cast<void*>(from & -kPageSize);
  const size_t size = from % kPageSize + code.size();
  if (mprotect(page, size, PROT_READ | PROT_WRITE) != 0) report("ROCr's code cannot be changed");
  std::memcpy(reinterpret_cast<void*>(from), code.data(), code.size());
  mprotect(page, size, PROT_READ | PROT_EXEC);
}

bool replaces_static_thunk() { return replaced; }

}  // namespace keel::amd_gpu

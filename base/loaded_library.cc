#include "base/loaded_library.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

namespace keel::base {

uintptr_t LoadedLibrary::number(ElfW(Sxword) tag) const {
  for (const auto* entry = dynamic_; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The loader turns these offsets into addresses, unless the dynamic section is read-only.
template <typename T>
const T* LoadedLibrary::table(ElfW(Sxword) tag) const {
  const uintptr_t place = number(tag);
  return reinterpret_cast<const T*>(place < base_ ? base_ + place : place);
}

LoadedLibrary::LoadedLibrary(const dl_phdr_info& library)
    : path_(library.dlpi_name),
      base_(library.dlpi_addr),
      headers_(library.dlpi_phdr, library.dlpi_phnum) {
  for (const Segment segment : segments()) {
    if (segment.type == PT_DYNAMIC) dynamic_ = reinterpret_cast<const ElfW(Dyn)*>(segment.start);
  }
}

std::optional<LoadedLibrary> LoadedLibrary::holding(const void* address) {
  return find([&](const LoadedLibrary& library) { return library.holds(address); });
}

std::string_view LoadedLibrary::file_name() const { return path_.substr(path_.rfind('/') + 1); }

bool LoadedLibrary::is_named_like(std::initializer_list<std::string_view> starts) const {
  return std::ranges::any_of(starts, [&](auto start) { return file_name().starts_with(start); });
}

bool LoadedLibrary::holds(const void* address) const {
  return std::ranges::any_of(segments(), [&](const Segment& segment) {
    return segment.type == PT_LOAD && segment.holds(reinterpret_cast<uintptr_t>(address));
  });
}

bool LoadedLibrary::needs(const LoadedLibrary& other) const {
  const uintptr_t soname = other.number(DT_SONAME);
  const std::string_view name = soname ? other.table<char>(DT_STRTAB) + soname : other.file_name();
  const char* const names = table<char>(DT_STRTAB);
  for (const auto* entry = dynamic_; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && name == names + entry->d_un.d_val) return true;
  }
  return false;
}

bool LoadedLibrary::names_symbol(const char* name) const {
  return memmem(table<char>(DT_STRTAB), number(DT_STRSZ), name, std::strlen(name) + 1) != nullptr;
}

bool LoadedLibrary::contains_text(std::string_view text) const {
  return std::ranges::any_of(segments(), [&](const Segment& segment) {
    const bool is_variables = segment.holds(reinterpret_cast<uintptr_t>(dynamic_));
    return segment.type == PT_LOAD && !is_variables &&
           memmem(reinterpret_cast<void*>(segment.start), segment.size, text.data(), text.size());
  });
}

// A library calls what it imports through slots that the loader fills. Each slot has a relocation
// that names the function.
bool LoadedLibrary::redirect(std::string_view function, void* replacement) const {
  const auto* const symbols = table<ElfW(Sym)>(DT_SYMTAB);
  const char* const names = table<char>(DT_STRTAB);
  bool found = false;
  for (const auto& [start, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    for (const auto& relocation :
         std::span(table<ElfW(Rela)>(start), number(size) / sizeof(ElfW(Rela)))) {
      const auto& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx != SHN_UNDEF || function != names + symbol.st_name) continue;
      if (!overwrite(base_ + relocation.r_offset, replacement)) return false;
      found = true;
    }
  }
  return found;
}

bool LoadedLibrary::overwrite(uintptr_t slot, void* value) const {
  const uintptr_t page_size = sysconf(_SC_PAGESIZE);
  const uintptr_t page = slot / page_size * page_size;
  // The loader protects only those pages that end inside the segment.
  const bool is_protected = std::ranges::any_of(segments(), [&](const Segment& segment) {
    return segment.type == PT_GNU_RELRO && segment.holds(page + page_size - 1);
  });
  const auto protect = [&](int access) {
    return !is_protected || mprotect(reinterpret_cast<void*>(page), page_size, access) == 0;
  };
  static std::mutex mutex;  // Another thread must not protect the page before it is written.
  const ForkGuard no_fork;
  const std::lock_guard lock(mutex);
  if (!protect(PROT_READ | PROT_WRITE)) return false;
  std::atomic_ref(*reinterpret_cast<void**>(slot)).store(value);
  protect(PROT_READ);
  return true;
}

}  // namespace keel::base

#include "base/loaded_library.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>

namespace keel::base {
namespace {

// Calls `visit(library)` until it gives true. No library is unloaded meanwhile.
void for_each_library(auto visit) {
  std::exception_ptr failure;  // It must not pass through the loader, which holds a lock.
  auto guarded = [&](const dl_phdr_info& library) {
    try {
      return visit(library);
    } catch (...) {
      failure = std::current_exception();
      return true;
    }
  };
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* visitor) -> int {
        return (*static_cast<decltype(guarded)*>(visitor))(*library);
      },
      &guarded);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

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
    : path(library.dlpi_name), base_(library.dlpi_addr) {
  for (const auto& header : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    const Segment segment{base_ + header.p_vaddr, header.p_memsz, (header.p_flags & PF_X) != 0};
    if (header.p_type == PT_LOAD) segments.push_back(segment);
    if (header.p_type == PT_GNU_RELRO) read_only_after_loading_ = segment;
    if (header.p_type == PT_DYNAMIC) dynamic_ = reinterpret_cast<const ElfW(Dyn)*>(segment.start);
  }
  const char* const names = table<char>(DT_STRTAB);
  for (const auto* entry = dynamic_; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED) needed_.emplace_back(names + entry->d_un.d_val);
    if (entry->d_tag == DT_SONAME) soname_ = names + entry->d_un.d_val;
  }
}

std::vector<LoadedLibrary> LoadedLibrary::all() {
  std::vector<LoadedLibrary> libraries;
  for_each_library([&](const dl_phdr_info& library) {
    libraries.push_back(LoadedLibrary(library));
    return false;
  });
  return libraries;
}

std::optional<LoadedLibrary> LoadedLibrary::holding(const void* address) {
  for (LoadedLibrary& library : all()) {
    if (library.holds(address)) return std::move(library);
  }
  return std::nullopt;
}

uint64_t LoadedLibrary::count_of_loads() {
  uint64_t count = 0;
  for_each_library([&](const dl_phdr_info& library) {
    count = library.dlpi_adds;
    return true;
  });
  return count;
}

std::string_view LoadedLibrary::file_name() const {
  return std::string_view(path).substr(path.rfind('/') + 1);
}

bool LoadedLibrary::holds(const void* address) const {
  return std::ranges::any_of(segments, [&](const Segment& segment) {
    return segment.holds(reinterpret_cast<uintptr_t>(address));
  });
}

bool LoadedLibrary::needs(const LoadedLibrary& other) const {
  return std::ranges::any_of(needed_, [&](const std::string& name) {
    return name == other.soname_ || name == other.file_name() || name == other.path;
  });
}

bool LoadedLibrary::contains_text(std::string_view text) const {
  return std::ranges::any_of(segments, [&](const Segment& segment) {
    const bool is_data = segment.holds(reinterpret_cast<uintptr_t>(dynamic_));
    return !is_data &&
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
  const bool is_protected = read_only_after_loading_.holds(page + page_size - 1);
  const auto protect = [&](int access) {
    return !is_protected || mprotect(reinterpret_cast<void*>(page), page_size, access) == 0;
  };
  if (!protect(PROT_READ | PROT_WRITE)) return false;
  std::atomic_ref(*reinterpret_cast<void**>(slot)).store(value);
  protect(PROT_READ);
  return true;
}

}  // namespace keel::base

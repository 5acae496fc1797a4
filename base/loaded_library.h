// The libraries that are in this process, as the dynamic loader lists them.
#pragma once

#include <link.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>

#include "base/fork_guard.h"

namespace keel::base {

// A view, which is good for as long as its library stays loaded.
class LoadedLibrary {
 public:
  struct Segment {
    bool holds(uintptr_t address) const { return address - start < size; }

    uintptr_t start;
    size_t size;
    uint32_t type;  // Such as PT_LOAD.
    bool is_code;
  };

  // The first library, in the order of loading, that `suits`. None is unloaded meanwhile, so
  // `suits` may search again but must not load one.
  static std::optional<LoadedLibrary> find(auto suits) {
    std::optional<LoadedLibrary> found;
    auto visit = [&](const dl_phdr_info& library) {
      if (suits(LoadedLibrary(library))) found = LoadedLibrary(library);
      return found.has_value();
    };
    const ForkGuard no_fork;
    dl_iterate_phdr(
        [](dl_phdr_info* library, size_t, void* visitor) -> int {
          return (*static_cast<decltype(visit)*>(visitor))(*library);
        },
        &visit);
    return found;
  }
  static void for_each(auto visit) {
    find([&](const LoadedLibrary& library) {
      visit(library);
      return false;
    });
  }
  static std::optional<LoadedLibrary> holding(const void* address);

  // No two libraries that are loaded have the same.
  const void* identity() const { return headers_.data(); }
  std::string_view path() const { return path_; }
  auto segments() const {
    return std::views::transform(headers_, [base = base_](const ElfW(Phdr) & header) {
      return Segment{base + header.p_vaddr, header.p_memsz, header.p_type,
                     header.p_type == PT_LOAD && (header.p_flags & PF_X)};
    });
  }
  std::string_view file_name() const;
  // Whether the file's name starts with one of these.
  bool is_named_like(std::initializer_list<std::string_view> starts) const;
  bool holds(const void* address) const;
  // Whether it names `other` as a library that it needs.
  bool needs(const LoadedLibrary& other) const;

  // Whether it exports or imports a symbol whose name ends in `name`.
  bool names_symbol(const char* name) const;
  bool contains_text(std::string_view text) const;
  // Makes this library, and no other, call `replacement` in place of a function that it imports.
  // False if it does not import that function, or if its table of imports cannot be written.
  bool redirect(std::string_view function, void* replacement) const;

 private:
  explicit LoadedLibrary(const dl_phdr_info& library);

  // An entry of the dynamic section, or 0.
  uintptr_t number(ElfW(Sxword) tag) const;
  template <typename T>
  const T* table(ElfW(Sxword) tag) const;
  bool overwrite(uintptr_t slot, void* value) const;

  std::string_view path_;
  uintptr_t base_;
  std::span<const ElfW(Phdr)> headers_;
  const ElfW(Dyn) * dynamic_ = nullptr;
};

}  // namespace keel::base

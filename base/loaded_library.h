// The libraries that are in this process, as the dynamic loader lists them.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keel::base {

// A description, which does not keep its library loaded.
class LoadedLibrary {
 public:
  struct Segment {
    bool holds(uintptr_t address) const { return address - start < size; }

    uintptr_t start;
    size_t size;
    bool is_code;
  };

  // In the order of loading, and so the program first.
  static std::vector<LoadedLibrary> all();
  static std::optional<LoadedLibrary> holding(const void* address);
  // Rises whenever a library is loaded.
  static uint64_t count_of_loads();

  std::string_view file_name() const;
  bool holds(const void* address) const;
  // Whether it names `other` as a library that it needs.
  bool needs(const LoadedLibrary& other) const;

  // These two read the library, which must still be loaded.
  bool contains_text(std::string_view text) const;
  // Makes this library, and no other, call `replacement` in place of a function that it imports.
  // False if it does not import that function, or if its table of imports cannot be written.
  bool redirect(std::string_view function, void* replacement) const;

  std::string path;
  std::vector<Segment> segments;

 private:
  explicit LoadedLibrary(const dl_phdr_info& library);

  // An entry of the dynamic section, or 0.
  uintptr_t number(ElfW(Sxword) tag) const;
  template <typename T>
  const T* table(ElfW(Sxword) tag) const;
  bool overwrite(uintptr_t slot, void* value) const;

  uintptr_t base_;
  const ElfW(Dyn) * dynamic_ = nullptr;
  Segment read_only_after_loading_{};
  std::string soname_;
  std::vector<std::string> needed_;
};

}  // namespace keel::base

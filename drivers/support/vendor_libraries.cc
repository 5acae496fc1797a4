#include "drivers/support/vendor_libraries.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <string>

namespace keel::driver {
namespace {

using base::LoadedLibrary;
using Role = KnownLibrary::Role;

std::atomic<const KnownLibrary*> newest_known{nullptr};

const KnownLibrary* as_known(const LoadedLibrary& library) {
  return KnownLibrary::find(
      [&](const KnownLibrary& it) { return it.library.identity() == library.identity(); });
}

bool is_listed_vendor(const LoadedLibrary& library) {
  const KnownLibrary* const known = as_known(library);
  return known && known->role == Role::kVendor;
}

// A vendor's other libraries, such as zlib, are left alone: the program's own handlers may need
// them to finish a file.
bool is_named_as_helper(const LoadedLibrary& library) {
  return library.is_named_like(
      {"libLLVM", "libclang-cpp", "libcommon_clang", "libopencl-clang", "libtbb.so"});
}

// Whether a vendor needs it, or came before it and so may have loaded it.
bool is_helper(const LoadedLibrary& library) {
  bool is_before = true;
  return is_named_as_helper(library) && LoadedLibrary::find([&](const LoadedLibrary& it) {
           is_before &= it.identity() != library.identity();
           return is_listed_vendor(it) && (is_before || it.needs(library));
         });
}

bool is_helper_of_vendors_alone(const LoadedLibrary& library) {
  return is_helper(library) && !LoadedLibrary::find([&](const LoadedLibrary& it) {
           return it.needs(library) && !is_listed_vendor(it) && !is_named_as_helper(it);
         });
}

bool is_c_library(const LoadedLibrary& library) {
  return library.is_named_like({"libc.so", "ld-linux"});
}

// The program's own file, whose path is empty, is never listed.
void add_libraries(Role role, const LibraryTest& suits, void (*on_added)(const KnownLibrary&)) {
  const void* last_added = nullptr;
  const auto is_new = [&](const LoadedLibrary& library) {
    const KnownLibrary* const known = as_known(library);
    return !known || (known->role == Role::kSharedHelper && role == Role::kHelper);
  };
  const auto find_next = [&] {
    bool is_past_last = !last_added;
    return LoadedLibrary::find([&](const LoadedLibrary& it) {
      is_past_last |= it.identity() == last_added;
      return is_past_last && !it.path().empty() && is_new(it) && suits(it);
    });
  };
  while (const auto library = find_next()) {
    if (!dlopen(std::string(library->path()).c_str(), RTLD_LAZY | RTLD_NOLOAD)) break;
    auto* const known = new KnownLibrary{*library, role, getpid(), newest_known};
    while (!newest_known.compare_exchange_weak(known->next, known)) {
    }
    on_added(*known);
    last_added = library->identity();
  }
}

}  // namespace

const KnownLibrary* KnownLibrary::newest() { return newest_known; }

void list_vendors_libraries(const LibraryTest& is_vendors, void (*on_added)(const KnownLibrary&)) {
  add_libraries(Role::kVendor, is_vendors, on_added);
  add_libraries(Role::kHelper, is_helper_of_vendors_alone, on_added);
  add_libraries(Role::kSharedHelper, is_helper, on_added);
  add_libraries(Role::kCLibrary, is_c_library, on_added);
}

}  // namespace keel::driver

// The list of libraries whose exit handlers matter to a forked child. See forked_exit.h.
//
// The parent makes the list, since the child cannot ask the dynamic loader: one of the parent's
// threads may have held its lock. For the same reason, the list has no lock and only grows.
#pragma once

#include <sys/types.h>

#include <functional>

#include "base/loaded_library.h"

namespace keel::driver {

struct KnownLibrary {
  // A helper is a compiler or a thread pool in which a vendor's threads work.
  enum class Role {
    kVendor,
    kHelper,        // Only vendors needed it when it was listed.
    kSharedHelper,  // Another library needed it too. If that proves a vendor, it is listed again.
    kCLibrary,      // Calls the exit handlers and destructors.
  };

  static const KnownLibrary* newest();
  // The newest that `suits`, or null. This is safe in a signal handler.
  static const KnownLibrary* find(auto suits) {
    const KnownLibrary* known = newest();
    while (known && !suits(*known)) known = known->next;
    return known;
  }

  base::LoadedLibrary library;
  Role role;
  pid_t process;  // The one that listed it.
  const KnownLibrary* next;
};

using LibraryTest = std::function<bool(const base::LoadedLibrary&)>;

// Adds the loaded libraries for which `is_vendors` is true, their helpers and the C library, and
// keeps them loaded. Calls `on_added` for each new entry.
void list_vendors_libraries(const LibraryTest& is_vendors, void (*on_added)(const KnownLibrary&));

}  // namespace keel::driver

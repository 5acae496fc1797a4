#include "base/shared_library.h"

#include <dlfcn.h>

#include "base/failure.h"
#include "base/fork_guard.h"

namespace keel::base {

SharedLibrary::SharedLibrary(std::string name, std::string_view remedy) : name_(std::move(name)) {
  const auto no_fork = guard_loading_from_forks();
  handle_ = dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle_) fail(KEEL_ERROR_UNAVAILABLE, "cannot load ", dlerror(), ". ", remedy);
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (!address)
    fail(KEEL_ERROR_UNAVAILABLE, name_, " lacks ", symbol, ". Install a newer version.");
  return address;
}

}  // namespace keel::base

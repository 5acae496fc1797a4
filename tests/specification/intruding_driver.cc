// The fake driver, with a compiler that behaves as LLVM does: each load installs a handler of
// SIGUSR1 and, if the code says so, registers an exit handler.
#include <dlfcn.h>

#include <csignal>
#include <cstdlib>

#include "keel/driver.h"

extern "C" {

// Called in the middle of each load, and by the exit handler.
[[gnu::visibility("default")]] void (*during_load)(const char* code) = nullptr;
[[gnu::visibility("default")]] void (*during_exit)() = nullptr;

[[gnu::visibility("default")]] const keel_driver_t* keel_driver_entry() {
  static const keel_driver_t kFake = *reinterpret_cast<keel_driver_entry_t>(
      dlsym(dlopen("tests/support/fake/libkeel_fake.so", RTLD_NOW), "keel_driver_entry"))();
  static keel_driver_t table = kFake;
  table.module_load = [](auto* device, const void* code, auto size, auto* options, auto** out) {
    const auto* text = static_cast<const char*>(code);
    std::signal(SIGUSR1, [](int) {});
    if (text[0] == '!') std::atexit(during_exit);
    if (during_load) during_load(text);
    return kFake.module_load(device, code, size, options, out);
  };
  return &table;
}
}

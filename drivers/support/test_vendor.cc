// For forked_exit_test: a vendor's library with an exit handler and a destructor that use its
// device.
#include <cstdio>
#include <cstdlib>

extern "C" void start_compiler(int output);

namespace {

int device_file = -1;

[[gnu::destructor]] void unload() { dprintf(device_file, "unloaded"); }

}  // namespace

extern "C" [[gnu::visibility("default")]] void start_vendor(int device, int compiler_output) {
  device_file = device;
  start_compiler(compiler_output);
  std::atexit([] { dprintf(device_file, "freed "); });
}

extern "C" [[gnu::visibility("default")]] void add_handler() {
  std::atexit([] {});
}

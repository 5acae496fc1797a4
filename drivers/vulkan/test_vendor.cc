// For forked_exit_test: a vendor's library with an exit handler and a destructor that use its
// device.
#include <cstdio>
#include <cstdlib>

namespace {

int device_file = -1;

[[gnu::destructor]] void unload() { dprintf(device_file, "unloaded"); }

}  // namespace

extern "C" [[gnu::visibility("default")]] void start_vendor(int device) {
  device_file = device;
  std::atexit([] { dprintf(device_file, "freed "); });
}

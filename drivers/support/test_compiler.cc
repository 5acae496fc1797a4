// For forked_exit_test: a compiler that a vendor's library needs, with an exit handler that takes
// the compiler's lock.
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace {

int output_file = -1;
std::mutex mutex;

}  // namespace

extern "C" [[gnu::visibility("default")]] void start_compiler(int output) {
  output_file = output;
  std::atexit([] {
    const std::lock_guard lock(mutex);
    dprintf(output_file, "ended");
  });
}

extern "C" [[gnu::visibility("default")]] int compile() { return 42; }

extern "C" [[gnu::visibility("default")]] std::mutex* compilers_lock() { return &mutex; }

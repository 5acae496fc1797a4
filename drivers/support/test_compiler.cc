// For forked_exit_test: a compiler that a vendor's library needs, with an exit handler.
#include <cstdio>
#include <cstdlib>

namespace {

int output_file = -1;

}  // namespace

extern "C" [[gnu::visibility("default")]] void start_compiler(int output) {
  output_file = output;
  std::atexit([] { dprintf(output_file, "ended"); });
}

extern "C" [[gnu::visibility("default")]] int compile() { return 42; }

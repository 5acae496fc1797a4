#include "drivers/vulkan/forked_exit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <string>

namespace keel::vulkan {
namespace {

std::FILE* log_file = nullptr;

std::string path_of(const char* name) {
  return std::filesystem::canonical(testing::TempDir()) / name;
}

std::string contents(const char* name) {
  std::ifstream file(path_of(name));
  return {std::istreambuf_iterator<char>(file), {}};
}

int exit_code_of(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::exit(3);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// A program with a handler from before the vendor's and one from after, and a buffered log.
void start_program() {
  log_file = std::fopen(path_of("log").c_str(), "w");
  std::atexit([] { std::fputs("earlier ", log_file); });
  void* vendor = dlopen("drivers/vulkan/libtest_vendor.so", RTLD_NOW);
  reinterpret_cast<void (*)(int)>(dlsym(vendor, "start_vendor"))(
      open(path_of("device").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600));
  guard_parent_from_exit("test_vendor");
  std::atexit([] { std::fputs("later ", log_file); });
}

// The parent passes its child's code on, and runs no handler itself.
int exit_code_of_child(void (*prepare)()) {
  return exit_code_of([&] {
    start_program();
    prepare();
    _exit(exit_code_of([] {}));
  });
}

TEST(ForkedExit, ChildRunsEveryHandlerButTheVendors) {
  const auto block_signals = [] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
  };
  for (void (*prepare)() : {+[] {}, +block_signals}) {
    EXPECT_EQ(exit_code_of_child(prepare), 3);
    EXPECT_EQ(contents("device"), "");
    EXPECT_EQ(contents("log"), "later earlier ");
  }
}

TEST(ForkedExit, ChildsOwnFaultReachesItsOwnHandler) {
  const auto parent = [] {
    std::signal(SIGSEGV, [](int) { _exit(9); });
    static void (*volatile nowhere)() = nullptr;
    std::atexit([] { nowhere(); });
    start_program();
    _exit(exit_code_of([] {}));
  };
  EXPECT_EQ(exit_code_of(parent), 9);
}

TEST(ForkedExit, ParentExitsAsEver) {
  EXPECT_EQ(exit_code_of(start_program), 3);
  EXPECT_EQ(contents("device"), "freed unloaded");
  EXPECT_EQ(contents("log"), "later earlier ");
}

}  // namespace
}  // namespace keel::vulkan

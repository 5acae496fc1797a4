#include "drivers/vulkan/forked_exit.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <string>

namespace keel::vulkan {
namespace {

int device_file = -1;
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
  static const std::string kDevice = path_of("device");
  log_file = std::fopen(path_of("log").c_str(), "w");
  std::atexit([] { std::fputs("earlier ", log_file); });
  device_file = open((kDevice + "0").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  std::atexit([] { dprintf(device_file, "freed"); });
  guard_parent_from_exit(kDevice.c_str());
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

TEST(ForkedExit, ChildRunsEveryHandlerButCannotReachTheDevice) {
  EXPECT_EQ(exit_code_of_child([] {}), 3);
  EXPECT_EQ(contents("device0"), "");
  EXPECT_EQ(contents("log"), "later earlier ");
}

TEST(ForkedExit, WithADeviceOpenChildEndsFirstWithItsCodeAndOutput) {
  EXPECT_EQ(exit_code_of_child(end_children_before_vendor_exit), 3);
  EXPECT_EQ(contents("device0"), "");
  EXPECT_EQ(contents("log"), "later ");
}

TEST(ForkedExit, ChildThatCannotListItsDescriptorsEndsFirst) {
  const auto allow_no_more = [] {
    const rlimit none{0, 0};
    setrlimit(RLIMIT_NOFILE, &none);
  };
  EXPECT_EQ(exit_code_of_child(allow_no_more), 3);
  EXPECT_EQ(contents("device0"), "");
  EXPECT_EQ(contents("log"), "later ");
}

TEST(ForkedExit, ParentExitsAsEver) {
  const auto parent = [] {
    start_program();
    end_children_before_vendor_exit();
  };
  EXPECT_EQ(exit_code_of(parent), 3);
  EXPECT_EQ(contents("device0"), "freed");
  EXPECT_EQ(contents("log"), "later earlier ");
}

}  // namespace
}  // namespace keel::vulkan

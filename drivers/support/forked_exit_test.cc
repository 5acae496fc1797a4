#include "drivers/support/forked_exit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <latch>
#include <mutex>
#include <string>
#include <thread>

#include "tests/support/child.h"

namespace keel::driver {
namespace {

std::FILE* log_file = nullptr;
void* vendor = nullptr;

std::string path_of(const char* name) {
  return std::filesystem::canonical(testing::TempDir()) / name;
}

std::string contents(const char* name) {
  std::ifstream file(path_of(name));
  return {std::istreambuf_iterator<char>(file), {}};
}

// Each call adds an exit handler of the vendor's and one of its compiler's.
void use_vendor() {
  const auto create = [](const char* name) {
    return open(path_of(name).c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  };
  reinterpret_cast<void (*)(int, int)>(dlsym(vendor, "start_vendor"))(create("device"),
                                                                      create("compiler"));
}

int compile() { return reinterpret_cast<int (*)()>(dlsym(vendor, "compile"))(); }

// Returns once a new thread has the compiler's lock, which it keeps for `time`.
void compile_on_a_thread(std::chrono::milliseconds time) {
  static std::latch has_lock(1);
  std::thread([time] {
    const std::lock_guard lock(
        *reinterpret_cast<std::mutex* (*)()>(dlsym(vendor, "compilers_lock"))());
    has_lock.count_down();
    std::this_thread::sleep_for(time);
  }).detach();
  has_lock.wait();
}

// A program with a handler from before the vendor's and one from after, and a buffered log.
void start_program() {
  log_file = std::fopen(path_of("log").c_str(), "w");
  std::atexit([] { std::fputs("earlier ", log_file); });
  vendor = dlopen("drivers/support/libtest_vendor.so", RTLD_NOW);
  use_vendor();
  skip_exit_in_children(
      [](const base::LoadedLibrary& it) { return it.file_name() == "libtest_vendor.so"; });
  std::atexit([] { std::fputs("later ", log_file); });
}

void list_second_vendor() {
  skip_exit_in_children(
      [](const base::LoadedLibrary& it) { return it.file_name() == "libtest_second.so"; });
}

// The parent passes its child's code on, and runs no handler itself.
int exit_code_of_child(void (*in_parent)(), void (*in_child)() = [] {}) {
  return exit_code_of([&] {
    start_program();
    in_parent();
    _exit(exit_code_of(in_child));
  });
}

void expect_only_the_programs_handlers_ran() {
  EXPECT_EQ(contents("device"), "");
  EXPECT_EQ(contents("compiler"), "");
  EXPECT_EQ(contents("log"), "later earlier ");
}

TEST(ForkedExit, ChildRunsEveryHandlerButThoseOfTheVendorAndItsCompiler) {
  const auto block_signals = [] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
  };
  const auto fork_from_another_thread = [] {
    use_vendor();
    std::thread([] { _exit(exit_code_of([] {})); }).join();
  };
  for (void (*in_parent)() : {+[] {}, +block_signals, use_vendor, +fork_from_another_thread}) {
    EXPECT_EQ(exit_code_of_child(in_parent), 3);
    expect_only_the_programs_handlers_ran();
  }
}

TEST(ForkedExit, ChildMayExitFromANewThreadOrForkAgain) {
  const auto exit_from_new_thread = [] { std::thread([] { std::exit(3); }).join(); };
  const auto fork_again = [] { _exit(exit_code_of([] {})); };
  for (void (*in_child)() : {+exit_from_new_thread, +fork_again}) {
    for (void (*in_parent)() : {+[] {}, use_vendor}) {
      EXPECT_EQ(exit_code_of_child(in_parent, in_child), 3);
      expect_only_the_programs_handlers_ran();
    }
  }
}

TEST(ForkedExit, ChildThatIsForkedWhileAVendorAddsHandlersCanExit) {
  const auto add_handlers = [] {
    static std::latch has_begun(1);
    std::thread([add = reinterpret_cast<void (*)()>(dlsym(vendor, "add_handler"))] {
      has_begun.count_down();
      for (int count = 0; count < 20'000; ++count) add();
    }).detach();
    has_begun.wait();
  };
  for (int count = 0; count < 20; ++count) ASSERT_EQ(exit_code_of_child(add_handlers), 3);
}

TEST(ForkedExit, ChildsHandlersCanUseTheCompilerFromAnyThread) {
  const auto use_at_exit = [] { std::atexit([] { _exit(compile()); }); };
  const auto use_on_thread = [] {
    std::atexit([] { std::thread([] { _exit(compile()); }).join(); });
  };
  for (void (*in_child)() : {+use_at_exit, +use_on_thread})
    EXPECT_EQ(exit_code_of_child([] {}, in_child), 42);
}

int exit_code_with_shared_compiler(void (*in_parent)(), void (*in_child)()) {
  return exit_code_of([&] {
    dlopen("drivers/support/libtest_second.so", RTLD_NOW);
    _exit(exit_code_of_child(in_parent, in_child));
  });
}

TEST(ForkedExit, CompilerThatTheProgramAlsoNeedsRunsItsHandler) {
  const auto compile_briefly = [] { compile_on_a_thread(std::chrono::milliseconds(300)); };
  for (void (*in_child)() : {+[] {}, +compile_briefly}) {
    EXPECT_EQ(exit_code_with_shared_compiler([] {}, in_child), 3);
    EXPECT_EQ(contents("device"), "");
    EXPECT_EQ(contents("compiler"), "ended");
  }
}

TEST(ForkedExit, CompilerIsSkippedOnceItsOtherUserIsListedAsAVendor) {
  EXPECT_EQ(exit_code_with_shared_compiler(list_second_vendor, [] {}), 3);
  expect_only_the_programs_handlers_ran();
}

TEST(ForkedExit, CompilersHandlerIsAbandonedIfAThreadOfTheParentHasItsLock) {
  const auto keep_compiling = [] {
    use_vendor();
    compile_on_a_thread(std::chrono::hours(1));
  };
  EXPECT_EQ(exit_code_with_shared_compiler(keep_compiling, [] {}), 3);
  expect_only_the_programs_handlers_ran();
}

TEST(ForkedExit, VendorThatTheChildStartsKeepsItsDestructorAndItsCompiler) {
  const auto start_second_vendor = [] {
    vendor = dlopen("drivers/support/libtest_second.so", RTLD_NOW);
    use_vendor();
    list_second_vendor();
  };
  EXPECT_EQ(exit_code_of_child([] {}, start_second_vendor), 3);
  EXPECT_EQ(contents("device"), "freed unloaded");
  EXPECT_TRUE(contents("compiler").starts_with("ended"));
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

TEST(ForkedExit, ProcessThatStartedTheVendorExitsAsEver) {
  EXPECT_EQ(exit_code_of(start_program), 3);
  EXPECT_EQ(contents("device"), "freed unloaded");
  EXPECT_EQ(contents("compiler"), "ended");
  EXPECT_EQ(contents("log"), "later earlier ");
}

}  // namespace
}  // namespace keel::driver

// What a forked child can do, and that its parent is none the worse for it.
#include <gnu/libc-version.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <thread>
#include <utility>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif
constexpr const char* kWhyNotSanitized = "busy threads hold the sanitizer's own locks at a fork";

// A number that a child can change for its parent.
int* shared_number() {
  return static_cast<int*>(
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

// Each size has a lock, which only more blocks than a thread's cache holds are sure to take.
void take_each_lock_of_the_allocator() {
  for (size_t size = 16; size < 300'000; size += size / 8) {
    std::vector<std::unique_ptr<char[]>> blocks(std::min<size_t>(300, 2 + 150'000 / size));
    for (auto& block : blocks) block.reset(new char[size]);
  }
}

// GCC's sanitizers do not lock their allocators for a fork, as the C library does, so a child may
// find one locked for ever. Such a child ends before `body`, and another takes its place.
void in_child(const std::function<void()>& body) {
  static int* const kHasBegun = shared_number();
  int status = -1;
  *kHasBegun = 0;
  do {
    const pid_t child = fork();
    if (child == 0) {
      alarm(1);
      if (kIsSanitized) take_each_lock_of_the_allocator();
      alarm(60);
      *kHasBegun = 1;
      body();
      std::fflush(nullptr);
      _exit(testing::UnitTest::GetInstance()->ad_hoc_test_result().Failed());
    }
    waitpid(child, &status, 0);
  } while (!*kHasBegun && WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM);
  EXPECT_EQ(status, 0);
}

const Scenario kFork("fork", [](const char* id) {
  const std::string_view file = code().find("kernels.bundle");
  const keel_code_object_desc_t desc{sizeof(desc), 0, nullptr, file.data(), file.size()};
  auto* const object = result_of<keel_code_object_t*>(keel_code_object_open, &desc);
  keel_code_release(result_of<keel_code_t*>(keel_code_object_read, object, 0));
  in_child([&] {
    run_a_kernel(instance_for(id).device(id));
    EXPECT_STREQ(keel_code_object_format(object), "offload-bundle");
  });
  keel_code_object_release(object);
  Device device = instance_for(id).device(id);
  Queue queue = device.create_queue();
  Buffer buffer = device.allocate(400);
  queue.fill(buffer, 1u);
  in_child([&] {
    EXPECT_REFUSED(queue.fill(buffer, 2u), FORKED, "forked");
    EXPECT_REFUSED(device.allocate(4), FORKED, "forked");
    EXPECT_REFUSED(instance_for(id).device(id), FORKED, "forked");
    queue = {};
    buffer = {};
    device = {};
  });
  EXPECT_TRUE(same(queue.read<uint32_t>(buffer), Words(100, 1)));
});

TEST_P(Conformance, ForkWorksBeforeStartAndIsRefusedAfter) {
  EXPECT_TRUE(scenario_passes("fork", device));
}

// Unlike _exit, this runs the exit handlers that vendors registered in the parent.
const Scenario kForkAndExit("fork_and_exit", [](const char* id) {
#ifdef __SANITIZE_ADDRESS__
  // The leak check comes after this, and cannot run in a child that lacks its parent's threads.
  static const pid_t kParent = getpid();
  std::atexit([] {
    if (getpid() != kParent) _exit(0);
  });
#endif
  // This handler is older than the vendor's, and so runs after it.
  static auto* const kEarlyHandlerRuns = shared_number();
  std::atexit([] { ++*kEarlyHandlerRuns; });
  const Device device = instance_for(id).device(id);
  for (const char* state : {"listed", "open"}) {
    SCOPED_TRACE(state);
    in_child([] { std::exit(0); });
    EXPECT_EQ(std::exchange(*kEarlyHandlerRuns, 0), 1);
    run_a_kernel(device);
  }
});

TEST_P(Conformance, ExitOfAForkedChildLeavesTheParentWorking) {
  EXPECT_TRUE(scenario_passes("fork_and_exit", device));
}

// Some vendors compile a kernel for each workgroup size, on their own threads and under locks.
const Scenario kForkWhileBusy("fork_while_busy", [](const char* id) {
  const Device device = instance_for(id).device(id);
  const Queue queue = device.create_queue();
  const Kernel kernel = load_kernel(device, "stir");
  constexpr uint32_t kCount = 4096;
  const Buffer buffer = device.allocate(kCount * sizeof(uint32_t));
  for (uint32_t size = 1; size <= 12 && !testing::Test::HasFailure(); ++size) {
    queue.fill(buffer, size);
    queue.launch(kernel, groups(kCount, size), size, {buffer, 1u, kCount});
    for (int child = 0; child < 3; ++child) in_child([] { std::exit(0); });
    EXPECT_TRUE(same(queue.read<uint32_t>(buffer), stirred(Words(kCount, size), {1})));
  }
});

TEST_P(Conformance, ChildThatIsForkedWhileTheDeviceWorksCanExit) {
  if (kIsSanitized) GTEST_SKIP() << kWhyNotSanitized;
  EXPECT_TRUE(scenario_passes("fork_while_busy", device));
}

const Scenario kForkDuringStart("fork_during_start", [](const char* id) {
  std::atomic<bool> is_open = false;
  Queue queue;
  std::thread starter([&] {
    queue = instance_for(id).device(id).create_queue();
    is_open = true;
  });
  while (!is_open && !testing::Test::HasFailure()) in_child([] { std::exit(0); });
  starter.join();
  run_a_kernel(instance_for(id).device(id));
});

TEST_P(Conformance, ChildThatIsForkedWhileTheDriverStartsCanExit) {
  if (kIsSanitized) GTEST_SKIP() << kWhyNotSanitized;
  if (strverscmp(gnu_get_libc_version(), "2.36") < 0)
    GTEST_SKIP() << "a fork cannot wait for a driver's start before glibc 2.36";
  EXPECT_TRUE(scenario_passes("fork_during_start", device));
}

}  // namespace
}  // namespace keel::conformance

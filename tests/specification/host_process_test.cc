// What a vendor's compiler may do to the process, and what is left of that after Keel's call.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <future>
#include <semaphore>

#include "keel/keel.hpp"

namespace keel::specification {
namespace {

using namespace std::chrono_literals;

constexpr const char* kDriver = "tests/specification/libintruding_driver.so";

template <typename Function>
void set_hook(const char* name, Function* hook) {
  *static_cast<Function**>(dlsym(dlopen(kDriver, RTLD_NOW), name)) = hook;
}

sighandler_t handler_of(int number) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  return action.sa_handler;
}

void own_handler(int /*number*/) {}

std::binary_semaphore has_begun(0);
std::binary_semaphore may_end(0);

class HostProcess : public testing::Test {
 protected:
  // Gives once the load is in the vendor's compiler, where it stays until `may_end`.
  std::future<void> begin_slow_load() {
    set_hook(
        "during_load", +[](const char* code) {
          if (std::string_view(code) != "slow") return;
          has_begun.release();
          may_end.acquire();
        });
    auto load = std::async(std::launch::async, [&] { device.load("slow"); });
    has_begun.acquire();
    return load;
  }

  const Instance instance = Instance::create(kDriver);
  const Device device = instance.device();
};

TEST_F(HostProcess, LoadsOverlapAndLeaveTheProgramsHandler) {
  std::signal(SIGUSR1, own_handler);
  std::future<void> slow = begin_slow_load();
  EXPECT_NE(handler_of(SIGUSR1), own_handler);
  auto quick = std::async(std::launch::async, [&] { device.load("quick"); });
  EXPECT_EQ(quick.wait_for(60s), std::future_status::ready);
  may_end.release();
  slow.get();
  quick.get();
  EXPECT_EQ(handler_of(SIGUSR1), own_handler);
}

TEST_F(HostProcess, HandlerThatIsInstalledDuringALoadStaysIfItsLibraryCameAfterTheDriver) {
  const auto late = reinterpret_cast<sighandler_t>(
      dlsym(dlopen("tests/specification/liblate_library.so", RTLD_NOW), "late_handler"));
  ASSERT_NE(late, nullptr);
  std::future<void> slow = begin_slow_load();
  std::signal(SIGUSR2, late);
  may_end.release();
  slow.get();
  EXPECT_EQ(handler_of(SIGUSR2), late);
}

TEST_F(HostProcess, KeelStopsBeforeAnExitHandlerThatAVendorRegistersAfterManyLoads) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto load_and_exit = [&] {
    static keel_instance_t* const kInstance = instance.get();
    static const Signal kGate = Signal::create();
    set_hook(
        "during_exit", +[] {
          _exit(keel_instance_shutdown(kInstance, 1'000'000'000) == KEEL_ERROR_SHUT_DOWN ? 7 : 1);
        });
    for (int load = 0; load < 1000; ++load) device.load("plain");
    device.load("!");
    device.create_queue().wait(kGate, 1);
    std::exit(2);
  };
  EXPECT_EXIT(load_and_exit(), testing::ExitedWithCode(7), "");
}

// Each exit handler takes 32 bytes for good.
TEST_F(HostProcess, LoadsDoNotLengthenTheListOfExitHandlers) {
  constexpr size_t kLoads = 20'000;
  const size_t before = mallinfo2().uordblks;
  for (size_t load = 0; load < kLoads; ++load) device.load("plain");
  instance.shutdown(60'000'000'000);
  EXPECT_LT(mallinfo2().uordblks, before + kLoads * 8);
}

}  // namespace
}  // namespace keel::specification

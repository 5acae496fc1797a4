// Discovery, and how Keel behaves in someone else's process.
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bitset>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

std::string read_file(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

// The fields of a thread's `stat` up to its processor times. Later ones are the whole process's.
std::string own_times(const std::string& stat) {
  size_t end = 0;
  for (int field = 0; field < 15 && end != std::string::npos; ++field)
    end = stat.find(' ', end + 1);
  return stat.substr(0, end);
}

// Keel's threads, with how often each has been switched out.
std::map<std::string, std::string> keel_threads() {
  std::map<std::string, std::string> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (read_file(task.path() / "comm") != "keel\n") continue;
    const std::string status = read_file(task.path() / "status");
    threads[task.path()] =
        status.substr(std::min(status.find("voluntary_ctxt_switches"), status.size())) +
        own_times(read_file(task.path() / "stat"));
  }
  return threads;
}

TEST_P(Conformance, PropertiesCanBeListedAndLookedUp) {
  std::set<std::string> keys;
  for (uint32_t index = 0; index < keel_device_property_count(device.get()); ++index) {
    const auto property = result_of<keel_property_t>(keel_device_property_at, device.get(), index);
    EXPECT_TRUE(keys.insert(property.key).second) << property.key;
    EXPECT_STREQ(device.property(property.key).text, property.text);
  }
  for (const char* key : {"name", "target", "physical_id", "driver"})
    EXPECT_NE(device.text(key), "") << key;
  EXPECT_GE(device.number("total_memory"), device.number("max_allocation"));
  if (keys.contains("free_memory")) {
    EXPECT_LE(device.number("free_memory"), device.number("total_memory"));
  }
  EXPECT_REFUSED(device.property("colour"), NOT_FOUND, "colour");
  EXPECT_FALSE(device.has("colour"));
}

TEST(AllDevices, OneGpuHasTheSameSensorsUnderEveryDriver) {
  std::map<std::string, std::string> told;  // By physical id.
  for (const Device& device : instance().devices()) {
    std::string text;
    for (const char* key : {"installed_memory", "power_limit_milliwatts", "numa_node", "pcie_lanes",
                            "load_percent"}) {
      keel_property_t found{sizeof(found)};
      if (keel_device_property(device.get(), key, &found) != KEEL_OK) continue;
      const bool changes = std::string_view(key) == "load_percent";
      text += base::concat(key, '=', changes ? uint64_t{found.number <= 100} : found.number, ' ');
    }
    EXPECT_EQ(told.try_emplace(std::string(device.text("physical_id")), text).first->second, text);
    for (const Device& other : instance().devices()) {
      if (other.text("driver") == device.text("driver") && other.get() != device.get()) continue;
      EXPECT_EQ(device.reaches(other), other.get() == device.get()) << other.id();
    }
  }
}

TEST(AllDevices, OneDeviceHasOnePhysicalIdUnderEveryDriver) {
  std::map<std::string, std::map<std::string, std::set<std::string>>>
      ids;  // By name, then by driver.
  for (const Device& device : instance().devices()) {
    const std::string name(device.text(device.text("type") == "cpu" ? "type" : "name"));
    ids[name][std::string(device.text("driver"))].emplace(device.text("physical_id"));
  }
  size_t compared = 0;
  for (const auto& [name, by_driver] : ids) {
    for (const auto& [driver, set] : by_driver)
      EXPECT_EQ(set, by_driver.begin()->second) << name << " on " << driver;
    compared += by_driver.size() - 1;
  }
  if (compared == 0) GTEST_SKIP() << "no device is listed by two drivers";
}

const Scenario kHandlers("handlers", [](const char* id) {
  const auto handlers = [] {
    constexpr int kRestorer = 0x04000000;  // The C library's own flag, which any sigaction sets.
    std::vector<std::tuple<void (*)(int), int, std::bitset<NSIG>>> all;
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      std::bitset<NSIG> mask;
      for (int other = 1; other < NSIG; ++other)
        mask[other] = sigismember(&action.sa_mask, other) == 1;
      all.emplace_back(action.sa_handler, action.sa_flags & ~kRestorer, mask);
    }
    return all;
  };
  std::signal(SIGUSR1, [](int) {});
  const auto before = handlers();
  const Instance own = instance_for(id);
  EXPECT_EQ(handlers(), before);
  run_a_kernel(own.device(id));
  EXPECT_EQ(handlers(), before);

  const std::string maps = read_file("/proc/self/maps");
  for (const auto& [driver, library] : {std::pair("opencl", "libOpenCL.so"),
                                        {"vulkan", "libvulkan.so"},
                                        {"hsa", "libhsa-runtime64"}}) {
    // AMD's OpenCL is built on ROCr.
    if (own.device(id).text("vendor").starts_with("Advanced Micro") && driver[0] == 'h') continue;
    EXPECT_EQ(maps.find(library) != std::string::npos, own.device(id).text("driver") == driver)
        << library;
  }
});

TEST_P(Conformance, SignalHandlersStayAndOtherVendorsAreNotLoaded) {
  EXPECT_TRUE(scenario_passes("handlers", device));
}

const Scenario kClosedStreams("closed_streams", [](const char* id) {
  const std::string path =
      testing::TempDir() + "closed_streams_" + std::to_string(getpid()) + ".json";
  setenv("KEEL_TRACE", path.c_str(), 1);
  const int output = dup(STDOUT_FILENO);
  close(STDOUT_FILENO);
  const int descriptor = Waiter::create().descriptor();
  const Instance own = instance_for(id);
  run_a_kernel(own.device(id));
  const bool printed = write(STDOUT_FILENO, "nowhere\n", 8) >= 0 || errno != EBADF;
  dup2(output, STDOUT_FILENO);
  EXPECT_FALSE(printed);
  run_a_kernel(own.device(id));
  own.shutdown(kPatience);
  EXPECT_GT(descriptor, STDERR_FILENO);
  const std::string trace = read_file(path);
  EXPECT_TRUE(trace.starts_with("[{") && trace.find("stir") != std::string::npos) << trace;
  std::remove(path.c_str());
});

TEST_P(Conformance, ClosedStandardOutputDoesNotBecomeOneOfKeelsFiles) {
  EXPECT_TRUE(scenario_passes("closed_streams", device));
}

const Scenario kShutdown("shutdown", [](const char* id) {
  const Instance own = instance_for(id);
  const Device device = own.device(id);
  const Queue queue = device.create_queue();
  const Signal gate = Signal::create();
  run_a_kernel(device);
  std::atomic<int> calls = 0;
  queue.wait(gate, 1);
  queue.call([&] { ++calls; });
  const Waiter waiter = Waiter::create();
  waiter.arm(queue.timeline(), 2, 0);

  // With nothing to do but wait for the host, no thread of Keel's runs at all.
  EXPECT_TRUE(eventually([] {
    const auto before = keel_threads();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return !before.empty() && keel_threads() == before;
  }));

  const Instance impatient = instance_for(id);
  const Queue stuck = impatient.device(id).create_queue();
  const Signal never = Signal::create();
  stuck.wait(never, 1);
  stuck.call([&] { calls += 100; });
  EXPECT_REFUSED(impatient.shutdown(10 * kMillisecond), TIMEOUT, "1 busy queues");
  EXPECT_REFUSED(stuck.finish(), CANCELLED, "shut down");
  never.raise(1);

  static std::atomic<int> releases = 0;
  static std::array<uint8_t, 64> bytes;
  Buffer borrowed = device.register_memory(bytes.data(), bytes.size(), [](void*) { ++releases; });
  gate.raise(1);
  own.shutdown(kPatience);
  EXPECT_EQ(calls, 1);
  // A clean-up that falls due afterwards is kept for another shutdown.
  borrowed = {};
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_EQ(releases, 0);
  for (int again = 0; again < 2; ++again) {
    own.shutdown(kPatience);
    EXPECT_EQ(releases, 1);
  }
  EXPECT_TRUE(eventually([] { return keel_threads().empty(); }));
  EXPECT_REFUSED(device.allocate(4), SHUT_DOWN, "shut down");
  EXPECT_REFUSED(queue.call([] {}), SHUT_DOWN, "shut down");
});

TEST_P(Conformance, IdleThreadsSleepAndShutdownJoinsThem) {
  EXPECT_TRUE(scenario_passes("shutdown", device));
}

const Scenario kLateShutdown("late_shutdown", [](const char* id) {
  static const Instance kOwn = instance_for(id);
  static const Signal kGate = Signal::create();
  // Keel's own handler is registered again when the device opens, and so runs before this one.
  std::atexit([] { _exit(keel_instance_shutdown(kOwn.get(), kPatience) != KEEL_ERROR_SHUT_DOWN); });
  kOwn.device(id).create_queue().wait(kGate, 1);
  std::exit(1);
});

TEST_P(Conformance, ShutdownThatComesTooLateInAnExitSaysSo) {
  EXPECT_TRUE(scenario_passes("late_shutdown", device));
}

constexpr std::string_view kOnlyStir = R"(
    kernel void stir(global uint* words, uint value, uint count) {
      if (get_global_id(0) < count) words[get_global_id(0)] = words[get_global_id(0)] * 3 + value;
    })";

const Scenario kExit("exit", [](const char* id) {
  using Release = std::function<void()>;
  const auto start_work = [&] {
    Instance own = instance_for(id);
    Device device = own.device(id);
    Queue queue = device.create_queue();
    Buffer buffer = device.allocate(4000);
    // Intel's OpenCL has no cache, and would compile all the suite's kernels 124 times.
    Module module =
        device.load(device.text("driver") == "opencl" ? kOnlyStir : code_for(device, "stir"));
    queue.fill(buffer, 0u);
    for (int launch = 0; launch < 10; ++launch) stir(queue, module.kernel("stir"), buffer, 1);
    return std::vector<Release>{[own] {}, [device] {}, [queue] {}, [buffer] {}, [module] {}};
  };
  // Destroyed at exit: this one after the vendor's handlers, and the next before them.
  static std::vector<Release> late;
  late = start_work();
  std::array order = {0, 1, 2, 3, 4};
  do {
    std::vector<Release> handles = start_work();
    for (const int index : order) handles[index] = nullptr;
  } while (std::ranges::next_permutation(order).found);
  static auto* const kAtExit = new std::vector<Release>(start_work());
  std::atexit([] { delete kAtExit; });
  std::thread([&] { thread_local const std::vector<Release> kOfThread = start_work(); }).join();
  static const std::vector<Release> kEarly = start_work();
});

TEST_P(Conformance, HandlesGoInAnyOrderAndExitIsSafeWithWorkInFlight) {
  EXPECT_TRUE(scenario_passes("exit", device));
}

}  // namespace
}  // namespace keel::conformance

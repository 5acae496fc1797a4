// Faults in what happens once in a process, such as a driver's start, so each fault gets a child.
// GoogleTest runs "death tests" first, while this process has no threads to lose.
#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/conformance/foreigner.h"
#include "tests/faults/child.h"
#include "tests/faults/ledger.h"

namespace keel::faults {
namespace {

struct Opened {
  explicit Opened(const Device& device)
      : device(device),
        queue(device.create_queue()),
        urgent(device.create_queue(0, device.has("queue_priority"))) {}

  const Device device;
  const Queue queue;
  const Queue urgent;
};

// A failed query must not pass for an answer.
std::string describe(const Device& device) {
  std::string text;
  for (uint32_t index = 0; index < keel_device_property_count(device.get()); ++index) {
    const auto property = result_of<keel_property_t>(keel_device_property_at, device.get(), index);
    // PoCL takes the sizes from the memory that is free, and the clock from the processor's state.
    const std::string_view key = property.key;
    const bool varies = key == "free_memory" || key == "total_memory" || key == "max_allocation" ||
                        key == "opencl.clock_mhz";
    text += base::concat(key, '=', property.text, ' ',
                         varies ? uint64_t{property.number != 0} : property.number, '\n');
  }
  return text;
}

// Opens the first device. Gives its properties, or "" if the driver says why one is left out.
std::string open(Trial& trial) {
  const auto error = trial.run([] { const Opened first(Instance::create().device()); });
  if (error && error->status() != KEEL_ERROR_NOT_FOUND) {
    EXPECT_EQ(error->status(), KEEL_ERROR_OUT_OF_MEMORY) << error->what();
  }
  const Instance instance = Instance::create();
  const keel_driver_info_t driver = instance.drivers().at(0);
  if (trial.happened && *driver.reason) return "";
  EXPECT_EQ(driver.status, KEEL_OK) << driver.reason;
  const Opened opened(instance.device());
  const Buffer word = opened.device.allocate(4, KEEL_MEMORY_PINNED, KEEL_BUFFER_UNPOOLED);
  opened.queue.fill(word, 7u);
  opened.queue.finish(kPatience);
  EXPECT_EQ(word.host<uint32_t>()[0], 7u);
  return describe(opened.device);
}

// Once under the fault, and once more if that failed.
void persist(Trial& trial, const std::function<void()>& step) {
  if (const auto error = trial.run(step)) {
    EXPECT_TRUE(trial.happened) << error->what();
    EXPECT_EQ(error->status(), KEEL_ERROR_OUT_OF_MEMORY) << error->what();
    step();
  }
}

Device import(const Device& like, const keel_native_t& context) {
  const std::string driver(like.text("driver"));
  return result_of<Instance>(keel_instance_import, driver.c_str(), &context).device();
}

// Gives the imported device's properties, and all that Keel then holds.
std::string import_context(Trial& trial) {
  const Device own = Instance::create().device();
  const keel_native_t context = conformance::Foreigner(own).context();
  testing_support::count_allocations_in("libkeel");
  Device imported;
  persist(trial, [&] { imported = import(own, context); });
  const std::string held = base::concat(testing::PrintToString(interposer::live_objects()), " and ",
                                        testing_support::live_allocations(), " allocations\n");
  Program(imported).expect_usable();
  return held + describe(imported);
}

// The first copy finds out whether one device reaches the other, or else sets up the staging.
std::string copy_between_devices(Trial& trial) {
  const std::vector<Device> devices = Instance::create().devices();
  const Device& near = devices[0];
  const Device far =
      devices.size() > 1 ? devices[1] : import(near, conformance::Foreigner(near).context());
  const std::vector<uint32_t> words = {1, 2, 3};
  const Buffer source = far.allocate(12);
  const Buffer target = near.allocate(12);
  far.create_queue().write(source, words);
  // A failure ends a queue, so each try has its own.
  std::vector<Queue> queues = {near.create_queue(), near.create_queue()};
  persist(trial, [&] {
    const Queue queue = std::move(queues.back());
    queues.pop_back();
    queue.copy(source, target, 12);
    queue.finish(kPatience);
  });
  return testing::PrintToString(near.create_queue().read<uint32_t>(target));
}

TEST(StartDeathTest, EachVendorCallAndEachAllocationCanFail) { sweep_in_children(open); }

TEST(ImportDeathTest, EachVendorCallAndEachAllocationCanFail) {
  if (calls_of(import_context).empty()) GTEST_SKIP() << "this vendor has no contexts to import";
  sweep_in_children(import_context);
}

TEST(PeerDeathTest, EachVendorCallAndEachAllocationCanFail) {
  EXPECT_EQ(sweep_in_children(copy_between_devices), "{ 1, 2, 3 }");
}

// As use_test.cc runs them before it sweeps their calls.
std::string run_stages(Trial& trial) {
  const auto run_each = [](const std::function<void()>& afterwards) {
    for (const Stage& stage : stages()) {
      if (!stage.suits(program().device)) continue;
      stage.run(program());
      afterwards();
    }
  };
  const milliseconds patience(kPatience / 1'000'000);
  run_each([&] { settles(patience, [] { return program().loans == 0; }); });
  const Ledger ledger;
  trial.run([&] { run_each([&] { EXPECT_TRUE(ledger.objects_are_back(patience)); }); });
  return "";
}

std::string run_stages_without_svm(Trial& trial) {
  setenv("KEEL_OPENCL_SVM", "0", 1);
  return run_stages(trial);
}

std::string run_stages_with_svm(Trial& trial) {
  setenv("KEEL_OPENCL_SVM", "1", 1);
  return run_stages(trial);
}

TEST(CoverageDeathTest, TheSweepsReachEveryVendorFunctionThatCanFail) {
  interposer::Counts reached = {
      {"clCreateProgramWithIL", 0},    // No device at hand takes SPIR-V.
      {"clGetKernelSubGroupInfo", 0},  // Nor does one have subgroups.
      {"cuLaunchKernel", 0},           // Only the benchmark's baseline calls it.
      {"cuLinkAddFile", 0},            // It needs the toolkit's device runtime.
      {"hsa_amd_memory_fill", 0},      // Only a kernel from HIP has a heap to clear.
      {"vkQueueBindSparse", 0},        // Debian 12's lavapipe has no sparse buffers.
  };
  // That machine's kernel driver has no SVM interface.
  if (const char* const chip = getenv("KEEL_SIMULATOR_CHIP"); chip && chip == std::string("gfx90a"))
    reached.insert({{"hsa_amd_svm_attributes_get", 0}, {"hsa_amd_svm_attributes_set", 0}});
  for (const FirstUse use :
       {open, import_context, copy_between_devices, run_stages_with_svm, run_stages_without_svm})
    reached.merge(calls_of(use));
  in_child([&] {
    program();
    const std::set<std::string> functions = interposer::fallible_functions();
    EXPECT_GT(functions.size(), 20);
    for (const std::string& function : functions)
      EXPECT_TRUE(reached.contains(function)) << function;
    return "";
  });
}

}  // namespace
}  // namespace keel::faults

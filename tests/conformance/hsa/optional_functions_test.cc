// A ROCr without one of the optional functions loses what that serves, and nothing else.
#include <set>

#include "tests/conformance/hsa/gpu.h"

namespace keel::hsa {
namespace {

TEST(OptionalFunctions, EachTakesAwayOnlyWhatItServes) {
  if (!is_rocr_6_3() || chip_name() != "gfx942") GTEST_SKIP() << "this needs every capability";
  const std::pair<const char*, std::set<std::string>> kLosses[] = {
      {"hsa_amd_memory_unlock", {"registered_in_kernels"}},
      {"hsa_amd_profiling_set_profiler_enabled", {"timestamps"}},
      {"hsa_amd_queue_set_priority", {"imported_queues", "queue_priority"}},
      {"hsa_amd_svm_attributes_set", {"managed_memory"}},
      {"hsa_amd_vmem_unmap", {"growable_memory"}}};
  for (const auto& loss : kLosses) {
    in_own_process({{"KEEL_HSA_LIBRARY", "tests/conformance/hsa/libincomplete_rocr.so"},
                    {"MISSING_FUNCTION", loss.first}},
                   [&] {
                     const Device device = gpu();
                     for (const auto& [function, capabilities] : kLosses) {
                       for (const std::string& name : capabilities) {
                         EXPECT_EQ(device.has(name.c_str()), !loss.second.contains(name))
                             << name << " without " << loss.first;
                       }
                     }
                     const Queue queue = device.create_queue();
                     const Buffer words = device.allocate(256);
                     queue.launch(kernel(device, "set"), 1, 64, {words, 3u});
                     EXPECT_THAT(queue.read<uint32_t>(words), Each(3));
                   });
  }
}

}  // namespace
}  // namespace keel::hsa

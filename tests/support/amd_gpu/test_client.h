// A bare HSA program, in which the simulator's tests can make the mistakes that a driver must not.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

namespace keel::amd_gpu {

struct Ordering {
  bool barrier = true;
  hsa_fence_scope_t acquire = HSA_FENCE_SCOPE_SYSTEM;
  hsa_fence_scope_t release = HSA_FENCE_SCOPE_SYSTEM;
};

using Packet = hsa_kernel_dispatch_packet_t;

// Throws where ROCr fails.
class TestClient {
 public:
  // `code` is the stem of a file in testdata. `settings` becomes KEEL_SIMULATOR.
  explicit TestClient(const char* code = "kernels", const char* settings = "");
  ~TestClient();

  // Both are opened to the first GPU alone.
  uint32_t* host_memory(size_t bytes = 4096, bool allow_access = true);
  uint32_t* device_memory(size_t gpu = 0);
  // For arguments. It is executable if ROCr offers that, unless told otherwise.
  void* argument_memory(bool on_device, bool executable = true);
  hsa_signal_t signal();
  // Null at the limit.
  hsa_queue_t* new_queue(hsa_queue_type_t type = HSA_QUEUE_TYPE_MULTI);

  // For 64 work-items. Leaves hidden arguments unset.
  Packet dispatch(const std::string& kernel, const std::vector<const void*>& arguments,
                  Ordering ordering = {});
  static Packet barrier(hsa_signal_t dependency, hsa_signal_t completion);
  // Rings the doorbell once.
  static void submit(hsa_queue_t* queue, const std::vector<Packet>& packets);
  // Submits, and waits for the last packet. False if a fault or queue error came instead.
  bool run(std::vector<Packet> packets);
  bool wait(hsa_signal_t signal) const;

  static bool offers_executable_memory();

  hsa_agent_t cpu = {};
  std::vector<hsa_agent_t> gpus;
  hsa_queue_t* queue = nullptr;
  std::atomic<hsa_status_t> queue_error = HSA_STATUS_SUCCESS;
  std::atomic<uint64_t> fault_address = 0;

 private:
  void* allocate(hsa_agent_t owner, uint32_t pool_flags, size_t bytes, bool allow_access,
                 uint32_t allocation_flags = 0);

  hsa_code_object_reader_t reader_ = {};
  hsa_executable_t executable_ = {};
  std::vector<hsa_queue_t*> queues_;
  std::vector<void*> memory_;
  std::vector<hsa_signal_t> signals_;
};

}  // namespace keel::amd_gpu

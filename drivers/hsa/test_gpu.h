// Drives the HSA driver through its C table, for tests on the simulated GPU.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "drivers/hsa/driver.h"

namespace keel::hsa {

using Command = keel_driver_command_t;

struct TestMemory {
  template <typename T = uint32_t>
  std::span<T> host() const {
    return {static_cast<T*>(info.host_pointer), info.size / sizeof(T)};
  }
  uint64_t address() const { return info.device_address; }

  keel_driver_memory_t* handle = nullptr;
  keel_driver_memory_info_t info{};
};

struct TestQueue {
  // Gives the batch's value.
  uint64_t submit(const std::vector<Command>& commands);
  // Drains it, and gives what a poll then says.
  keel_status_t finish();
  // Submits, and throws unless that batch is then reached.
  void run(const std::vector<Command>& commands);
  Command wait() const { return {.type = KEEL_DRIVER_WAIT, .wait = {handle, submitted}}; }

  keel_driver_queue_t* handle = nullptr;
  uint64_t submitted = 0;
  uint64_t reached = 0;
};

// Owns all that it makes. Calls throw where the driver fails.
class TestGpu {
 public:
  explicit TestGpu(uint32_t index = 0);
  ~TestGpu();

  TestQueue& new_queue(int32_t priority = 0);
  TestMemory allocate(keel_memory_kind_t kind, uint64_t size = 256);
  TestMemory reserve(uint64_t size);
  TestMemory variable(const char* name);
  // Later calls use this file of testdata.
  void load(std::string_view file);
  void load_bytes(std::string bytes);
  keel_driver_kernel_t* kernel(const std::string& name);

  // One workgroup of 64. Each argument takes 8 bytes, which suits a last one that is narrower.
  Command launch(const std::string& name, std::vector<uint64_t> arguments);
  // A kernel that runs until `release`.
  Command hold();
  void release();

  keel_driver_device_t* device = nullptr;
  const keel_driver_device_info_t* info = nullptr;

 private:
  std::deque<TestQueue> queues_;
  std::vector<keel_driver_memory_t*> memories_;
  std::deque<std::string> codes_;
  std::vector<keel_driver_module_t*> modules_;
  std::map<std::pair<size_t, std::string>, keel_driver_kernel_t*> kernels_;
  std::deque<std::vector<uint64_t>> arguments_;
  TestMemory flag_;
};

const keel_driver_t& table();
// Throws a base::Failure with the driver's message.
void require(keel_status_t status);
std::string_view test_file(std::string_view stem);

Command copy(const TestMemory& target, const TestMemory& source, uint64_t size);
Command fill(const TestMemory& target, uint64_t offset, uint64_t size, std::string_view pattern);
Command independent(Command command);

}  // namespace keel::hsa

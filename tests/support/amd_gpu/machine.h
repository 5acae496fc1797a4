// The simulated computer: its memory, its queues, and the one thread that runs them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "tests/support/amd_gpu/address_space.h"
#include "tests/support/amd_gpu/events.h"
#include "tests/support/amd_gpu/host_path.h"
#include "tests/support/amd_gpu/ordering.h"
#include "tests/support/amd_gpu/report.h"
#include "tests/support/amd_gpu/settings.h"
#include "tests/support/amd_gpu/statistics.h"

namespace keel::amd_gpu {

// Nanoseconds of the host's clock, which serves as every GPU's too.
uint64_t timestamp();

// Where flat addresses reach local and scratch memory.
inline constexpr uint64_t kLocalAperture = uint64_t{1} << 48;
inline constexpr uint64_t kScratchAperture = uint64_t{2} << 48;
inline constexpr uint32_t kLocalMemorySize = 64 << 10;
inline constexpr uint32_t kComputeUnits = 4;
inline constexpr uint32_t kWavesPerUnit = 32;

class Queue {
 public:
  explicit Queue(uint32_t node) : node(node) {}
  virtual ~Queue() = default;

  // Takes note of newly submitted packets.
  virtual void read_doorbell() = 0;
  // Does a short piece of work, or returns false. Throws MemoryFault.
  virtual bool step() = 0;

  const uint32_t node;
  bool suspended = false;
};

class Machine {
 public:
  // Never destroyed: ROCr calls in from exit handlers.
  static Machine& get();

  void start();
  void stop();

  // Guards the members below, except `events`. Gets its turn between two steps of a running kernel.
  std::unique_lock<std::mutex> lock();
  // A doorbell is plain memory, which is polled ever more slowly. This asks for a look now.
  void poll_soon();
  // Called before a completion is announced, so that what was submitted earlier is known to be.
  void read_doorbells();

  Settings settings;
  Statistics statistics;
  std::vector<DispatchRecord> dispatches;
  AddressSpace memory;
  History history;
  Events events;
  std::array<HostPath, kMostNodes> host_paths;
  std::list<std::unique_ptr<Queue>> queues;

 private:
  Machine();
  void run();
  bool step_queues();

  std::mutex mutex_;
  std::atomic<int> waiting_for_lock_ = 0;
  std::condition_variable wake_;
  std::thread engine_;
  bool running_ = false;
  uint32_t faulted_nodes_ = 0;
};

}  // namespace keel::amd_gpu

// HIP beside Keel in one process, each with the kernels of kernels.hip.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "keel/keel.hpp"
#include "tools/bench/hip_api.h"

namespace keel::hsa {

// One launch, which either runtime can make.
struct Call {
  uint32_t dimensions() const { return size[2] > 1 ? 3 : 1; }

  const char* kernel;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> size;
  std::vector<Argument> arguments;
  uint32_t local_bytes = 0;
  bool cooperative = false;
};

// For the simulated chip. Compiled once for all processes of a test.
const std::string& hip_code();

class BothRuntimes {
 public:
  BothRuntimes();

  void through_keel(const Call& call) const;
  void through_hip(const Call& call) const;
  void finish_hip() const { hip.check(hip.StreamSynchronize(stream)); }

  const bench::Hip hip;
  const Device device;
  const Queue queue;
  const Module module;
  void* stream = nullptr;

 private:
  void* hip_module_ = nullptr;
};

}  // namespace keel::hsa

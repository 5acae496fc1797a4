// Tells GPUs from CPU devices and simulators, for tests that do far less work on those.
#pragma once

#include <unistd.h>

#include "keel/keel.hpp"

namespace keel::conformance {

inline bool is_real_gpu(const Device& device) {
  const bool simulated = (device.text("driver") == "hsa" && access("/dev/kfd", F_OK) != 0) ||
                         device.text("name").starts_with("Oclgrind");
  return device.text("type") != "cpu" && !simulated;
}

}  // namespace keel::conformance

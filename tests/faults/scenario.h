// What a program does with a device, in stages that each let go of all that they make.
#pragma once

#include <atomic>
#include <span>

#include "keel/keel.hpp"

namespace keel::faults {

// Long enough for a loaded machine. Only a broken build waits this long.
constexpr uint64_t kPatience = 30'000'000'000;

// What outlives the stages.
struct Program {
  explicit Program(const Device& device);

  // Expects the device to run a kernel on what the program had before any fault.
  void expect_usable() const;

  const Device device;
  const std::vector<keel_memory_kind_t> pooled_kinds;
  const Kernel stir;
  const Queue queue;
  const keel_native_t stream;  // Of `queue`.
  const Buffer words;
  const Buffer pinned;
  // Memory that Keel has borrowed, and not given back.
  mutable std::atomic<int> loans = 0;
};

// Throws the Error of a call that fails. A wrong result fails the test.
struct Stage {
  bool suits(const Device& device) const {
    return (!capability || device.has(capability)) && (!driver || device.text("driver") == driver);
  }

  const char* name;
  void (*run)(const Program&);
  const char* capability = nullptr;  // That it needs.
  const char* driver = nullptr;      // The only one that it is for.
};

std::span<const Stage> stages();

}  // namespace keel::faults

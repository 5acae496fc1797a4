// The one program of a test process, and the account of what Keel holds for it.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <functional>
#include <thread>

#include "tests/faults/scenario.h"
#include "tests/support/failing_allocator.h"
#include "tests/support/interposer/interposer.h"

namespace keel::faults {

using std::chrono::milliseconds;
using testing_support::live_allocations;

inline const Program& program() {
  static const Program& only = *[] {
    setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 1);
    testing_support::count_allocations_in("libkeel");
    return new Program(Instance::create().device());
  }();
  return only;
}

// Keel frees on its own threads, and keeps memory in pools.
inline bool settles(milliseconds patience, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(100))) {
    // A trim may meet the fault.
    for (const keel_memory_kind_t kind : program().pooled_kinds)
      keel_pool_trim(program().device.get(), kind, 0);
    if (condition()) return true;
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
}

// What Keel holds between two stages.
class Ledger {
 public:
  // Takes what has stayed the same for a while.
  Ledger() {
    do {
      objects_ = interposer::live_objects();
      allocations_ = live_allocations();
    } while (settles(milliseconds(200), [&] {
      return interposer::live_objects() != objects_ || live_allocations() != allocations_;
    }));
  }

  testing::AssertionResult objects_are_back(milliseconds patience) const {
    if (settles(patience,
                [&] { return interposer::live_objects() == objects_ && program().loans == 0; }))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "Keel has " << program().loans << " loans and "
                                       << testing::PrintToString(interposer::live_objects())
                                       << ", and had " << testing::PrintToString(objects_);
  }

  // Starts anew from what there is.
  bool allocations_are_back(milliseconds patience) {
    const size_t before = allocations_;
    return settles(patience, [&] {
      allocations_ = live_allocations();
      return allocations_ <= before;
    });
  }

 private:
  interposer::Counts objects_;
  size_t allocations_ = 0;
};

}  // namespace keel::faults

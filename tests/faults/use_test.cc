// Faults on a device that is open: each gives a status, leaks nothing and leaves the rest usable.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "tests/faults/fault.h"
#include "tests/faults/scenario.h"
#include "tests/support/failing_allocator.h"

namespace keel::faults {
namespace {

using std::chrono::milliseconds;
using testing_support::live_allocations;

const Program& program() {
  static const Program& only = *[] {
    setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 1);
    testing_support::count_allocations_in("libkeel");
    return new Program(Instance::create().device());
  }();
  return only;
}

// Keel frees on its own threads, and keeps memory in pools.
bool settles(milliseconds patience, const std::function<bool()>& condition) {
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

class Use : public testing::TestWithParam<Stage> {
 protected:
  static bool attempt_once(const Fault& fault, const Ledger& ledger) {
    std::optional<Error> error;
    fault.arm();
    try {
      GetParam().run(program());
    } catch (const Error& thrown) {
      error = thrown;
    }
    // Releasing goes on in the background, and a single fault may come there.
    bool happened = fault.lasting && fault.disarm();
    EXPECT_TRUE(ledger.objects_are_back(milliseconds(kPatience / 1'000'000)));
    happened |= fault.disarm();
    if (error) {
      EXPECT_TRUE(happened) << error->what();
      EXPECT_EQ(error->status(), KEEL_ERROR_OUT_OF_MEMORY) << error->what();
    }
    return happened;
  }

  // Keel may keep a new thread. Unlike that, a leak comes back each time.
  static bool attempt(const Fault& fault, Ledger& ledger) {
    for (const int patience : {100, 300, 1000, 3000, 3000}) {
      const bool happened = attempt_once(fault, ledger);
      const bool back = ledger.allocations_are_back(milliseconds(patience));
      program().expect_usable();
      if (back || HasFailure()) return happened;
    }
    ADD_FAILURE() << "Keel holds more host allocations each time";
    return false;
  }
};

TEST_P(Use, EachVendorCallAndEachAllocationCanFail) {
  const char* capability = GetParam().capability;
  if (capability && !program().device.has(capability))
    GTEST_SKIP() << program().device.id() << " lacks \"" << capability << '"';
  GetParam().run(program());  // For what a device makes once and keeps.
  settles(milliseconds(200), [] { return false; });
  program().expect_usable();
  Ledger ledger;
  interposer::take_calls();
  attempt_once({}, ledger);
  interposer::Counts functions = interposer::take_calls();
  const Attempt one = [&](const Fault& fault) { return attempt(fault, ledger); };
  sweep(functions, /*lasting=*/false, one);
  // With no way to wait for the device, nothing can be freed safely.
  for (const char* drain : {"clFinish", "cuStreamSynchronize", "vkWaitSemaphores"})
    functions.erase(drain);
  sweep(functions, /*lasting=*/true, one);
}

INSTANTIATE_TEST_SUITE_P(, Use, testing::ValuesIn(stages().begin(), stages().end()),
                         [](const auto& info) { return info.param.name; });

TEST(Ledger, SeesALeak) {
  program().expect_usable();
  Ledger ledger;
  const Buffer leaked = program().device.allocate(4, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
  EXPECT_FALSE(ledger.objects_are_back(milliseconds(50)));
  EXPECT_FALSE(ledger.allocations_are_back(milliseconds(50)));
}

}  // namespace
}  // namespace keel::faults

// Faults on a device that is open: each gives a status, leaks nothing and leaves the rest usable.
#include <gtest/gtest.h>

#include <optional>

#include "tests/faults/fault.h"
#include "tests/faults/ledger.h"

namespace keel::faults {
namespace {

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
  if (const Stage& stage = GetParam(); !stage.suits(program().device)) {
    GTEST_SKIP() << program().device.id() << " lacks \""
                 << (stage.driver ? stage.driver : stage.capability) << '"';
  }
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

#include "tests/faults/fault.h"

#include <gtest/gtest.h>

#include <climits>
#include <set>

#include "base/text.h"
#include "tests/support/failing_allocator.h"

namespace keel::faults {
namespace {

// How often these are called depends on the device's speed alone.
int most_calls(const std::string& function) {
  const std::set<std::string> polls = {"clGetEventInfo", "cuEventQuery",
                                       "vkGetSemaphoreCounterValue", "vkWaitSemaphores"};
  return polls.contains(function) ? 24 : INT_MAX;
}

int sweep_one(const std::string& function, bool lasting, const Attempt& attempt) {
  int happened = 0;
  for (; happened < most_calls(function) && !testing::Test::HasFailure(); ++happened) {
    const Fault fault{function, happened + 1, lasting};
    SCOPED_TRACE(fault.describe());
    if (!attempt(fault)) break;
  }
  return happened;
}

}  // namespace

void Fault::arm() const {
  if (count == 0) return;
  if (function.empty()) return testing_support::fail_allocation_in("libkeel", count, lasting);
  interposer::fail_call(function, count, lasting);
}

bool Fault::disarm() const {
  return function.empty() ? testing_support::stop_failing_allocations()
                          : interposer::stop_failing_calls();
}

std::string Fault::describe() const {
  return base::concat("fault in ", function.empty() ? "allocation" : function, " number ", count,
                      lasting ? " and after" : "");
}

void sweep(const interposer::Counts& functions, bool lasting, const Attempt& attempt) {
  int calls = 0;
  for (const auto& entry : functions) calls += sweep_one(entry.first, lasting, attempt);
  const int allocations = sweep_one("", lasting, attempt);
  std::cout << "Failed " << calls << " calls of " << functions.size() << " functions, and "
            << allocations << " allocations" << (lasting ? ", for good.\n" : ", once.\n");
  if (testing::Test::HasFailure()) return;
  EXPECT_GT(calls, 0);
  EXPECT_GT(allocations, 0);
}

}  // namespace keel::faults

// One thing that goes wrong.
#pragma once

#include <functional>
#include <string>

#include "tests/support/interposer/interposer.h"

namespace keel::faults {

struct Fault {
  void arm() const;
  // True if it has happened.
  bool disarm() const;
  std::string describe() const;

  std::string function;  // The vendor's. Without one, an allocation of Keel's own fails.
  int count = 0;         // The first is 1, and 0 never comes.
  bool lasting = false;  // It then fails every time, until it is disarmed.
};

// Runs something with the fault armed, and says whether the fault happened.
using Attempt = std::function<bool(const Fault&)>;

// Attempts the first call of each function, then the second and so on, and likewise each
// allocation, until the test has failed. Prints how many faults happened, and expects some.
void sweep(const interposer::Counts& functions, bool lasting, const Attempt& attempt);

}  // namespace keel::faults

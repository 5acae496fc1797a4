// Tries each fault in a process of its own.
#pragma once

#include <optional>

#include "keel/keel.hpp"
#include "tests/faults/fault.h"

namespace keel::faults {

// Gives what `body` gives, in a child whose failures are this test's.
std::string in_child(const std::function<std::string()>& body);

struct Trial {
  // Runs `step` with the fault armed. Gives what it threw.
  std::optional<Error> run(const std::function<void()>& step);

  const Fault fault;
  bool happened = false;
  interposer::Counts calls;  // Those of the step.
};

// Runs the trial's one step. Gives what must come out the same after any fault, or else "".
using FirstUse = std::string (*)(Trial&);

interposer::Counts calls_of(FirstUse use);

// Gives what `use` gives with no fault.
std::string sweep_in_children(FirstUse use);

}  // namespace keel::faults

// A stand-in for libcuda, for the CUDA driver's error and batching paths. It proves nothing about
// real GPUs. Its memory is the host's, its streams run when they are asked how far they are, and of
// the conformance suite's code it knows only `stir` and `table`. It ends the process at a call with
// no context, on an unloaded function, at an early launch of a kernel that does not wait, and at
// the launch of a graph that had to be uploaded first.
//
// It keeps CUDA's rules on sharing a process, which tests/conformance/cuda_rules_test.cc checks
// against the real library too: which calls spoil a stream capture, and what may be done with
// registered memory. It lacks the functions whose names start with $KEEL_STAND_IN_LACKS.
#pragma once

#include <cuda.h>

#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace keel::stand_in {

// Exported as "keel_stand_in".
struct State {
  std::recursive_mutex mutex;        // Guards the rest, and every call.
  std::map<std::string, int> calls;  // By name.
  std::map<std::string, int> live;   // By kind of object.
  bool paused = false;               // While set, no event is reached.
  int ordered_launches = 0;  // Of an executable, behind its unfinished launch on another stream.
  // The `failing_call`-th call of `failing_name` from now fails with `failure`.
  int failing_call = 0;
  std::string failing_name;
  CUresult failure = CUDA_SUCCESS;
  std::string failed;  // The name of the call that did.
  // Runs once, with no lock held, as the next call of this name starts.
  std::string interrupted_name;
  std::function<void()> interruption;
};

}  // namespace keel::stand_in

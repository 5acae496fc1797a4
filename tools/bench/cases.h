// The work that is measured.
#pragma once

#include <chrono>

#include "tools/bench/bench.h"
#include "tools/bench/contender.h"

namespace keel::bench {

// One case, made ready for one contender.
struct Trial {
  std::function<void()> run;     // What is timed.
  std::function<bool()> verify;  // After all runs.
  double amount = 0;             // Operations or bytes in one run.
};

struct Workload {
  uint64_t bytes;  // Of a large array.
  uint64_t shrink;
  bool recorded = false;  // Launches go through `Contender::record`.
};

enum class Measure { kTime, kRate, kProcessorTime };

struct Case {
  const char* name;
  Measure measure;
  Trial (*prepare)(Contender& contender, const Workload& workload);
  bool shows_batched = false;
};

// Those with a baseline.
std::span<const Case> compared_cases();

// These two are in portable.cc.
struct PortableCase {
  const char* name;
  const char* unit;
  Trial (*prepare)(const Device& device, const Module& module, const Workload& workload);
};
std::span<const PortableCase> portable_cases();
double microseconds_per_host_call(const Device& device, uint64_t shrink);

// Those about Keel alone. scaling.cc.
struct OwnCase {
  std::string name;
  const char* unit;
  std::function<double(const Device& device, uint64_t shrink)> sample;
  bool runs_kernels = false;
};
std::vector<OwnCase> own_cases();
std::vector<OwnCase> pending_cases();  // Some of those, from pending.cc.

inline double seconds(auto&& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace keel::bench

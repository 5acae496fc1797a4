// The work that is measured. Each list of cases is in the file that its comment names.
#pragma once

#include <chrono>

#include "tools/bench/bench.h"
#include "tools/bench/trial.h"

namespace keel::bench {

enum class Measure { kTime, kRate, kProcessorTime };

// Keel against the vendor's API.
struct Case {
  std::string name;
  Measure measure;
  std::function<Trial(Contender& contender, const Workload& workload)> prepare;
  bool shows_batched = false;
  uint64_t most_bytes = UINT64_MAX;  // A limit on `Workload::bytes`.
  bool needs_nvcc = false;           // On CUDA.
  bool only_by_name = false;         // It repeats another case, under an older name.
};
std::vector<Case> decoder_cases();     // decoder.cc
std::vector<Case> array_cases();       // arrays.cc
std::vector<Case> launch_cases();      // launches.cc
std::vector<Case> allocation_cases();  // allocation.cc
std::vector<Case> copy_cases();        // copies.cc

// Keel's launches with a feature against the same without it.
struct FeatureCase {
  const char* name;
  enum { kAssert, kIndirect } feature;
  bool mixed;  // Every second launch is a plain one.
};
std::span<const FeatureCase> feature_cases();  // features.cc
Trial feature_trial(const Device& device, const FeatureCase& subject, bool with_feature,
                    const Workload& workload);

// Keel's compiler against nvcc.
struct PortableCase {
  const char* name;
  const char* unit;
  Trial (*prepare)(const Device& device, const Module& module, const Workload& workload);
};
std::span<const PortableCase> portable_cases();  // portable.cc
double microseconds_per_host_call(const Device& device, uint64_t shrink);

// Keel alone.
struct OwnCase {
  std::string name;
  const char* unit;
  std::function<double(const Device& device, uint64_t shrink)> sample;
  bool runs_kernels = false;
};
std::vector<OwnCase> own_cases();      // scaling.cc
std::vector<OwnCase> pending_cases();  // pending.cc. These are among `own_cases`.

inline double seconds(auto&& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace keel::bench

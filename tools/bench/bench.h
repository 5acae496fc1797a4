// Measures Keel, and the same work written directly against the vendor's API.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "keel/keel.hpp"

namespace keel::bench {

struct Figure {
  double median = 0;
  double spread = 0;  // The interquartile range, as a part of the median.
};

struct Result {
  std::string name;
  std::string unit;
  Figure keel;
  std::optional<Figure> vendor;   // The baseline. In a few cases, that too goes through Keel.
  std::optional<Figure> batched;  // The vendor's graph or command buffer, recorded beforehand.
  std::optional<double> speedup;
  std::optional<double> batched_speedup;
  uint64_t bytes = 0;  // Of each array or copy, for the cases that measure a rate.
};

// Whether the name fits a pattern with the shell's `*`, `?` and `[...]`.
bool matches(const std::string& pattern, const std::string& name);

struct Settings {
  bool wants(const std::string& name) const;

  std::vector<std::string> cases;  // Patterns. Empty: all.
  uint64_t rounds = 11;
  uint64_t shrink = 1;  // Divides the work.
};

using Report = std::function<void(const Result&)>;

std::vector<std::string> case_names();

// Throws if any side computes a wrong result.
void run(const Device& device, const Settings& settings, const Report& report);

}  // namespace keel::bench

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
  std::optional<Figure> vendor;
  std::optional<Figure> batched;  // The vendor's graph or command buffer, recorded beforehand.
  std::optional<double> speedup;
  uint64_t bytes = 0;  // Of each array, for the cases whose size depends on the device.
};

struct Settings {
  bool wants(const std::string& name) const;

  std::vector<std::string> cases;  // Empty: all.
  uint64_t rounds = 11;
  uint64_t shrink = 1;  // Divides the work.
};

using Report = std::function<void(const Result&)>;

std::vector<std::string> case_names();

// Throws if any side computes a wrong result.
void run(const Device& device, const Settings& settings, const Report& report);

}  // namespace keel::bench

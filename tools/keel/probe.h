// Asks drivers about themselves in child processes, since a vendor's library may crash or hang.
// The calling process must not have started Keel.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace keel::tool {

using Fields = std::map<std::string, std::string>;

struct ProbedDevice {
  Fields properties;  // The main ones. One that it lacks is "".
  std::string
      variable;  // "NAME=file", if it was only found with the other vendors' files left out.
};

struct ProbedDriver {
  std::string name;
  std::string reason;   // Why it has no device, or lacks some.
  bool broken = false;  // It crashed or hung.
  std::vector<ProbedDevice> devices;
  std::string library;  // The file of the vendor's API that it has opened, or "".
};

// The drivers of KEEL_DRIVERS, or else all.
std::vector<ProbedDriver> probe_drivers(uint64_t timeout_seconds);

struct Outcome {
  std::string text;     // What `body` gave.
  std::string failure;  // What it threw, or how the child ended.
  bool broken = false;
};

// `variable` is as in ProbedDevice, or empty.
Outcome run_in_child(const std::string& variable, uint64_t timeout_seconds,
                     const std::function<std::string()>& body);

}  // namespace keel::tool

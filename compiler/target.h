// What to compile for. This is all that the compiler knows of a device.
#pragma once

#include <string>

namespace keel::compiler {

struct Target {
  bool is_nvidia() const { return name.starts_with("sm_"); }
  bool is_amd() const { return name.starts_with("gfx"); }
  bool is_vulkan() const { return name == "vulkan"; }
  bool is_opencl() const { return name == "opencl"; }

  // Differs for any two targets that could give different code.
  std::string cache_key() const {
    return name + (has_float64 ? "" : " without float64") +
           (has_int64_atomics ? "" : " without int64 atomics") +
           (has_subgroups ? "" : " without subgroups");
  }

  std::string name;  // "sm_90", "gfx90a:xnack-", "vulkan" or "opencl".

  // The features that its name does not tell. A bundle is compiled with the defaults.
  bool has_float64 = true;
  bool has_int64_atomics = true;
  bool has_subgroups = true;
};

}  // namespace keel::compiler

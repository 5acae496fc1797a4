// Finds the code of the benchmarks' kernels for a device.
#include "base/text.h"
#include "tools/bench/contender.h"

namespace keel::bench {

std::string_view code_of(const KernelSpec& kernel, std::string_view target) {
  if (target == "vulkan") return code().find(base::concat(kernel.name, ".spv"));
  return code().find(base::concat(kernel.file, target.starts_with("sm_") ? ".ptx" : ".cl"));
}

Kernel load_kernel(const Device& device, uint32_t kernel) {
  const std::string_view target = device.text("target");
  return device.load(code_of(kKernels[kernel], target))
      .kernel(target == "vulkan" ? nullptr : kKernels[kernel].name);
}

Module load_portable(const Device& device, const std::string& stem) {
  return device.load(code().find(stem + (device.text("driver") == "hsa" ? ".cl" : ".bundle")));
}

}  // namespace keel::bench

#pragma once

#include <vector>

#include "codeobj/codeobj.h"
#include "drivers/vulkan/device.h"
#include "drivers/vulkan/duration.h"

namespace keel::vulkan {

// SPIR-V that is ready for a device, but for what depends on the kernel and its constants.
struct Shader {
  std::vector<uint32_t> words;
  bool is_from_opencl = false;  // Keel made it from OpenCL C.
  bool uses_subgroups = false;
};

// A pipeline. Its first parameters are `bindings`, and the rest are push constants. If those are
// more than the device allows, they are spilled: the shader reads them from one further binding.
class Kernel final : public driver::Kernel {
 public:
  // `signature` is for these constants.
  Kernel(const Device& device, Shader shader, const codeobj::Kernel& signature,
         driver::Constants constants);

  std::vector<codeobj::Binding> bindings;
  std::vector<VkDescriptorSetLayout> set_layouts;  // For every set up to the last one used.
  uint32_t push_bytes = 0;
  bool spills_arguments = false;
  bool reads_own_guard = false;  // Through its services, as Keel's compiler makes it do.
  // Equal for kernels whose layouts are alike, between which descriptors stay bound.
  std::vector<uint32_t> layout_key;
  PipelineLayout layout;
  Pipeline pipeline;
  LaunchDuration duration;

 private:
  void read_parameters(const Device& device, const codeobj::Kernel& signature, Shader& shader);
  uint64_t set_count() const;
  void create_layout(const DeviceApi& vk);

  std::vector<SetLayout> owned_layouts_;
};

inline VkDescriptorType descriptor_type(const codeobj::Binding& binding) {
  return binding.uniform ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

}  // namespace keel::vulkan

#include "drivers/vulkan/module.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "drivers/vulkan/mesa_shaders.h"

namespace keel::vulkan {
namespace {

class Module final : public driver::Module {
 public:
  Module(const Device& device, driver::Bytes code)
      : device_(device), contents_(codeobj::read_contents(code)) {
    for (const uint32_t capability : contents_.spirv_capabilities) {
      if (!device.physical.has_capability(capability)) {
        base::fail(KEEL_ERROR_UNSUPPORTED, "the shader declares SPIR-V capability ", capability,
                   ", which this device lacks or Keel does not enable");
      }
    }
    const std::vector<uint32_t> mended = mend_for_mesa(device.physical, code);
    if (!mended.empty())
      code = {reinterpret_cast<const uint8_t*>(mended.data()), mended.size() * 4};
    const VkShaderModuleCreateInfo info{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                        code.size(),
                                        reinterpret_cast<const uint32_t*>(code.data())};
    shader_ = {device.vk, device.vk.CreateShaderModule, info, "load the shader"};
  }

  std::unique_ptr<driver::Kernel> create_kernel(const char* name,
                                                driver::Constants constants) override {
    return std::make_unique<Kernel>(
        device_, shader_, *std::ranges::find(contents_.kernels, name, &codeobj::Kernel::name),
        constants);
  }

 private:
  const Device& device_;
  const codeobj::Contents contents_;
  ShaderModule shader_;
};

void check_limit(const codeobj::Kernel& kernel, uint64_t used, uint32_t limit, const char* what) {
  if (used > limit)
    base::fail(KEEL_ERROR_UNSUPPORTED, kernel.name, " uses ", used, " ", what,
               ", and the device has ", limit);
}

}  // namespace

std::unique_ptr<driver::Module> Device::load(driver::Bytes code, const char*) {
  return std::make_unique<Module>(*this, code);
}

Kernel::Kernel(const Device& device, VkShaderModule shader, const codeobj::Kernel& signature,
               driver::Constants constants) {
  const DeviceApi& vk = device.vk;
  read_parameters(device, signature);
  create_layout(vk);

  std::vector<VkSpecializationMapEntry> entries;
  for (const keel_driver_constant_t& constant : constants) {
    const size_t offset =
        entries.size() * sizeof(constant) + offsetof(keel_driver_constant_t, bits);
    entries.push_back({constant.id, static_cast<uint32_t>(offset), constant.size});
  }
  const VkSpecializationInfo specialization{static_cast<uint32_t>(entries.size()), entries.data(),
                                            constants.size_bytes(), constants.data()};
  // Where a device has subgroups of several sizes, its compiler chooses unless it is told.
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
      device.info.subgroup_size};
  const bool required = device.physical.subgroup_size_varies() && device.info.subgroup_size != 0;
  if (device.info.subgroup_size != 0) info.kernel.subgroup_size = device.info.subgroup_size;
  const VkComputePipelineCreateInfo create{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                required ? &subgroups : nullptr, 0, VK_SHADER_STAGE_COMPUTE_BIT, shader,
                signature.name.c_str(), entries.empty() ? nullptr : &specialization},
      .layout = layout};
  VkPipeline created = VK_NULL_HANDLE;
  const VkResult result =
      vk.CreateComputePipelines(vk.device, device.pipeline_cache, 1, &create, nullptr, &created);
  // Vendors have no status of their own for a shader that does not compile.
  const bool rejected = result == VK_ERROR_UNKNOWN || result == VK_ERROR_INITIALIZATION_FAILED;
  if (rejected)
    base::fail(KEEL_ERROR_COMPILE_FAILED, "cannot compile ", signature.name, " (",
               static_cast<int>(result), "). Check it with spirv-val.");
  if (result < VK_SUCCESS) fail_with(result, base::concat("compile ", signature.name));
  pipeline = {vk, created};
}

void Kernel::read_parameters(const Device& device, const codeobj::Kernel& signature) {
  for (const codeobj::Parameter& parameter : signature.parameters) {
    if (parameter.kind == KEEL_PARAMETER_OPAQUE) {
      base::fail(KEEL_ERROR_UNSUPPORTED, signature.name, " uses \"", parameter.name, "\" (",
                 parameter.detail, "), which Keel cannot pass");
    }
    if (parameter.binding) bindings.push_back(*parameter.binding);
  }
  const VkPhysicalDeviceLimits& limits = device.physical.limits();
  const size_t uniforms = std::ranges::count(bindings, true, &codeobj::Binding::uniform);
  check_limit(signature, signature.packed_size.value_or(0), limits.maxPushConstantsSize,
              "bytes of push constants");
  check_limit(signature, bindings.empty() ? 0 : uint64_t{bindings.back().set} + 1,
              limits.maxBoundDescriptorSets, "descriptor sets");
  check_limit(signature, uniforms, limits.maxPerStageDescriptorUniformBuffers, "uniform buffers");
  check_limit(signature, bindings.size() - uniforms, limits.maxPerStageDescriptorStorageBuffers,
              "storage buffers");
  check_limit(signature, bindings.size(), limits.maxPerStageResources, "buffers");
  push_bytes = base::round_up(signature.packed_size.value_or(0), 4);
  layout_key = {push_bytes};
  for (const codeobj::Binding& binding : bindings)
    layout_key.insert(layout_key.end(), {binding.set, binding.binding, binding.uniform});
}

void Kernel::create_layout(const DeviceApi& vk) {
  for (uint32_t set = 0; !bindings.empty() && set <= bindings.back().set; ++set) {
    std::vector<VkDescriptorSetLayoutBinding> entries;
    for (const codeobj::Binding& binding : bindings) {
      if (binding.set == set)
        entries.push_back(
            {binding.binding, descriptor_type(binding), 1, VK_SHADER_STAGE_COMPUTE_BIT});
    }
    const VkDescriptorSetLayoutCreateInfo create{
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0,
        static_cast<uint32_t>(entries.size()), entries.data()};
    set_layouts.push_back(owned_layouts_.emplace_back(vk, vk.CreateDescriptorSetLayout, create,
                                                      "create a descriptor layout"));
  }
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, push_bytes};
  const VkPipelineLayoutCreateInfo create{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          nullptr,
                                          0,
                                          static_cast<uint32_t>(set_layouts.size()),
                                          set_layouts.data(),
                                          push_bytes > 0,
                                          &range};
  layout = {vk, vk.CreatePipelineLayout, create, "create a pipeline layout"};
}

}  // namespace keel::vulkan

#include "drivers/vulkan/module.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "drivers/vulkan/mesa_shaders.h"
#include "drivers/vulkan/shader_edits.h"

namespace keel::vulkan {
namespace {

// Unless this is true, a shader that was made from OpenCL C computes fma in software.
constexpr std::string_view kFusedFmaConstant = "keel_fma_is_fused";

driver::Bytes bytes_of(const std::vector<uint32_t>& words) {
  return {reinterpret_cast<const uint8_t*>(words.data()), words.size() * 4};
}

void edit(Shader& shader, const std::function<void(codeobj::SpirvEditor&)>& change) {
  codeobj::SpirvEditor editor(bytes_of(shader.words));
  change(editor);
  shader.words = editor.finish();
}

class Module final : public driver::Module {
 public:
  Module(const Device& device, driver::Bytes code) : device_(device) {
    const Physical& physical = device.physical;
    const codeobj::Contents contents = codeobj::read_contents(code);
    for (const uint32_t capability : contents.spirv_capabilities) {
      check_capability(physical, capability);
      shader_.uses_subgroups |= capability >= SpvCapabilityGroupNonUniform &&
                                capability <= SpvCapabilityGroupNonUniformQuad;
    }
    shader_.words = mend_for_mesa(physical, code);
    if (shader_.words.empty()) {
      shader_.words.resize(code.size() / 4);
      std::memcpy(shader_.words.data(), code.data(), shader_.words.size() * 4);
    }
    shader_.is_from_opencl = !contents.kernels.empty() && contents.kernels[0].local_words_constant;
    if (!shader_.is_from_opencl) return;
    edit(shader_, [&](codeobj::SpirvEditor& editor) { ask_for_ieee_arithmetic(physical, editor); });
    const auto fused = std::ranges::find(contents.constants, kFusedFmaConstant,
                                         &codeobj::SpecializationConstant::name);
    // Vulkan does not promise it, and Mesa splits fma on some devices.
    if (fused != contents.constants.end() &&
        physical.properties12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY)
      own_constant_ = {.id = fused->id, .size = sizeof(VkBool32), .bits = VK_TRUE};
  }

  std::unique_ptr<driver::Kernel> create_kernel(const char* name,
                                                driver::Constants given) override {
    std::vector<keel_driver_constant_t> constants(given.begin(), given.end());
    if (own_constant_ &&
        std::ranges::count(given, own_constant_->id, &keel_driver_constant_t::id) == 0)
      constants.push_back(*own_constant_);
    std::vector<codeobj::SpecializationValue> values;
    values.reserve(constants.size());
    for (const keel_driver_constant_t& constant : constants)
      values.push_back({constant.id, constant.bits});
    return std::make_unique<Kernel>(
        device_, shader_, codeobj::read_specialized(bytes_of(shader_.words), name, values),
        constants);
  }

 private:
  const Device& device_;
  Shader shader_;
  std::optional<keel_driver_constant_t> own_constant_;
};

// Gives the flag that asks for full subgroups, where Vulkan allows it: if each row of the workgroup
// is a whole number of them. Cooperative matrices need that too.
VkPipelineShaderStageCreateFlags fill_subgroups(const Device& device,
                                                const codeobj::Kernel& signature, Shader& shader) {
  const uint32_t subgroup = device.info.subgroup_size;
  if (subgroup == 0 || !signature.workgroup_size) return 0;
  const std::array<uint32_t, 3>& size = *signature.workgroup_size;
  const uint64_t all = base::saturating_multiply(uint64_t{size[0]} * size[1], size[2]);
  uint64_t row = size[0];
  if (shader.is_from_opencl && shader.uses_subgroups && row % subgroup != 0 && row < all &&
      all <= device.info.max_workgroup_extent[0]) {
    edit(shader, [&](codeobj::SpirvEditor& editor) { flatten_workgroup(size, editor); });
    row = all;
  }
  return device.physical.features13.computeFullSubgroups && row % subgroup == 0
             ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
             : 0;
}

void check_limit(const codeobj::Kernel& kernel, uint64_t used, uint32_t limit, const char* what) {
  if (used > limit)
    base::fail(KEEL_ERROR_UNSUPPORTED, kernel.name, " uses ", used, " ", what,
               ", and the device has ", limit);
}

}  // namespace

std::unique_ptr<driver::Module> Device::load(driver::Bytes code, const char*) {
  auto module = std::make_unique<Module>(*this, code);
  own_kernels.compile(
      [&](driver::Bytes own) { return Module(*this, own).create_kernel("main", {}); });
  return module;
}

Kernel::Kernel(const Device& device, Shader shader, const codeobj::Kernel& signature,
               driver::Constants constants) {
  const DeviceApi& vk = device.vk;
  read_parameters(device, signature, shader);
  create_layout(vk);
  const VkPipelineShaderStageCreateFlags flags = fill_subgroups(device, signature, shader);
  const ShaderModule code(
      vk, vk.CreateShaderModule,
      VkShaderModuleCreateInfo{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                               shader.words.size() * 4, shader.words.data()},
      "load the shader");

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
                required ? &subgroups : nullptr, flags, VK_SHADER_STAGE_COMPUTE_BIT, code,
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

void Kernel::read_parameters(const Device& device, const codeobj::Kernel& signature,
                             Shader& shader) {
  for (const codeobj::Parameter& parameter : signature.parameters) {
    if (parameter.kind == KEEL_PARAMETER_OPAQUE) {
      base::fail(KEEL_ERROR_UNSUPPORTED, signature.name, " uses \"", parameter.name, "\" (",
                 parameter.detail, "), which Keel cannot pass");
    }
    if (parameter.binding) bindings.push_back(*parameter.binding);
  }
  reads_own_guard = shader.is_from_opencl && !signature.parameters.empty() &&
                    signature.parameters.back().name == "keel_services_v2";
  const VkPhysicalDeviceLimits& limits = device.physical.limits();
  const uint32_t bytes = signature.packed_size.value_or(0);
  spills_arguments = bytes > limits.maxPushConstantsSize;
  if (spills_arguments) {
    if (bytes > kMostArgumentBytes) {
      base::fail(KEEL_ERROR_UNSUPPORTED, signature.name, " takes ", bytes,
                 " bytes of arguments, and on Vulkan the limit is ", kMostArgumentBytes,
                 ". Pass the large ones in a buffer.");
    }
    edit(shader, [&](codeobj::SpirvEditor& editor) {
      bindings.push_back({.binding = move_push_constants_to_buffer(editor), .uniform = true});
    });
    for (const uint32_t capability :
         codeobj::read_contents(bytes_of(shader.words)).spirv_capabilities)
      check_capability(device.physical, capability);
  }
  const size_t uniforms = std::ranges::count(bindings, true, &codeobj::Binding::uniform);
  check_limit(signature, set_count(), limits.maxBoundDescriptorSets, "descriptor sets");
  check_limit(signature, uniforms, limits.maxPerStageDescriptorUniformBuffers, "uniform buffers");
  check_limit(signature, bindings.size() - uniforms, limits.maxPerStageDescriptorStorageBuffers,
              "storage buffers");
  check_limit(signature, bindings.size(), limits.maxPerStageResources, "buffers");
  push_bytes = spills_arguments ? 0 : base::round_up(bytes, 4);
  layout_key = {push_bytes};
  for (const codeobj::Binding& binding : bindings)
    layout_key.insert(layout_key.end(), {binding.set, binding.binding, binding.uniform});
}

uint64_t Kernel::set_count() const {
  return bindings.empty()
             ? 0
             : uint64_t{std::ranges::max(bindings, {}, &codeobj::Binding::set).set} + 1;
}

void Kernel::create_layout(const DeviceApi& vk) {
  for (uint32_t set = 0; set < set_count(); ++set) {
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

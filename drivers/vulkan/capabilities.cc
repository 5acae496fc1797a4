// The numbers are those of Vulkan's registry (vk.xml 1.4.341) and of SPIR-V's grammar.
#include "drivers/vulkan/capabilities.h"

#include <spirv/unified1/spirv.h>

#include <algorithm>

#include "codeobj/spirv_grammar.h"
#include "drivers/vulkan/physical.h"

namespace keel::vulkan {
namespace {

struct Extension {
  const char* name;
  uint32_t features_type = 0;  // The sType of its features, or 0 if it has none.
  uint32_t revision = 0;       // The VK_HEADER_VERSION that brought it, if that is above 239.
  uint32_t bounds_checks = 0;  // A bit for each feature that only adds checks.
};

constexpr auto kExtensions = std::to_array<Extension>({
    {"VK_EXT_shader_atomic_float2", 1000273000},
    {"VK_EXT_shader_float8", 1000567000, 317},
    {"VK_EXT_shader_long_vector", 1000635000, 337},
    {"VK_EXT_shader_replicated_composites", 1000564000, 286},
    {"VK_EXT_shader_subgroup_ballot"},
    {"VK_EXT_shader_subgroup_partitioned", 1000662000, 340},
    {"VK_EXT_shader_subgroup_vote"},
    {"VK_INTEL_shader_integer_functions2", 1000209000},
    {"VK_KHR_compute_shader_derivatives", 1000201000, 295},
    {"VK_KHR_cooperative_matrix", 1000506000, 255, 0b10},
    {"VK_KHR_shader_bfloat16", 1000141000, 311},
    {"VK_KHR_shader_clock", 1000181000},
    {"VK_KHR_shader_expect_assume", 1000544000, 276},
    {"VK_KHR_shader_float_controls2", 1000528000, 276},
    {"VK_KHR_shader_fma", 1000579000, 329},
    {"VK_KHR_shader_maximal_reconvergence", 1000434000, 276},
    {"VK_KHR_shader_quad_control", 1000235000, 276},
    {"VK_KHR_shader_relaxed_extended_instruction", 1000558000, 288},
    {"VK_KHR_shader_subgroup_rotate", 1000416000, 276},
    {"VK_KHR_shader_subgroup_uniform_control_flow", 1000323000},
    {"VK_KHR_shader_untyped_pointers", 1000387000, 325},
    {"VK_KHR_workgroup_memory_explicit_layout", 1000336000},
    {"VK_NV_cooperative_matrix", 1000249000, 0, 0b10},
    {"VK_NV_cooperative_matrix2", 1000593000, 300},
    {"VK_NV_cooperative_vector", 1000491000, 307},
    {"VK_NV_raw_access_chains", 1000555000, 279},
    {"VK_NV_shader_atomic_float16_vector", 1000563000, 278},
    {"VK_NV_shader_sm_builtins", 1000154000},
    {"VK_NV_shader_subgroup_partitioned"},
});

struct ExtensionCapability {
  uint32_t number;
  const char* name;
  std::string_view extension;
  // A bit for each feature that allows it, of which one is enough. 0 if the extension does.
  uint32_t features = 0;
};

constexpr auto kCapabilities = std::to_array<ExtensionCapability>({
    {51, "DerivativeControl", "VK_KHR_compute_shader_derivatives", 0b11},
    {4212, "Float8EXT", "VK_EXT_shader_float8", 0b1},
    {4213, "Float8CooperativeMatrixEXT", "VK_EXT_shader_float8", 0b10},
    {4423, "SubgroupBallotKHR", "VK_EXT_shader_subgroup_ballot"},
    {4428, "WorkgroupMemoryExplicitLayoutKHR", "VK_KHR_workgroup_memory_explicit_layout", 0b1},
    {4429, "WorkgroupMemoryExplicitLayout8BitAccessKHR", "VK_KHR_workgroup_memory_explicit_layout",
     0b100},
    {4430, "WorkgroupMemoryExplicitLayout16BitAccessKHR", "VK_KHR_workgroup_memory_explicit_layout",
     0b1000},
    {4431, "SubgroupVoteKHR", "VK_EXT_shader_subgroup_vote"},
    {4473, "UntypedPointersKHR", "VK_KHR_shader_untyped_pointers", 0b1},
    {5055, "ShaderClockKHR", "VK_KHR_shader_clock"},
    {5087, "QuadControlKHR", "VK_KHR_shader_quad_control", 0b1},
    {5116, "BFloat16TypeKHR", "VK_KHR_shader_bfloat16", 0b1},
    {5117, "BFloat16DotProductKHR", "VK_KHR_shader_bfloat16", 0b10},
    {5118, "BFloat16CooperativeMatrixKHR", "VK_KHR_shader_bfloat16", 0b100},
    {5288, "ComputeDerivativeGroupQuadsKHR", "VK_KHR_compute_shader_derivatives", 0b1},
    {5350, "ComputeDerivativeGroupLinearKHR", "VK_KHR_compute_shader_derivatives", 0b10},
    {5357, "CooperativeMatrixNV", "VK_NV_cooperative_matrix", 0b1},
    {5373, "ShaderSMBuiltinsNV", "VK_NV_shader_sm_builtins", 0b1},
    {5394, "CooperativeVectorNV", "VK_NV_cooperative_vector", 0b1},
    {5404, "AtomicFloat16VectorNV", "VK_NV_shader_atomic_float16_vector", 0b1},
    {5414, "RawAccessChainsNV", "VK_NV_raw_access_chains", 0b1},
    {5425, "LongVectorEXT", "VK_EXT_shader_long_vector", 0b1},
    {5430, "CooperativeMatrixReductionsNV", "VK_NV_cooperative_matrix2", 0b100},
    {5431, "CooperativeMatrixConversionsNV", "VK_NV_cooperative_matrix2", 0b1000},
    {5432, "CooperativeMatrixPerElementOperationsNV", "VK_NV_cooperative_matrix2", 0b1'0000},
    {5433, "CooperativeMatrixTensorAddressingNV", "VK_NV_cooperative_matrix2", 0b10'0000},
    {5434, "CooperativeMatrixBlockLoadsNV", "VK_NV_cooperative_matrix2", 0b100'0000},
    {5435, "CooperativeVectorTrainingNV", "VK_NV_cooperative_vector", 0b10},
    {5439, "TensorAddressingNV", "VK_NV_cooperative_matrix2", 0b10'0000},
    {5584, "IntegerFunctions2INTEL", "VK_INTEL_shader_integer_functions2", 0b1},
    {5612, "AtomicFloat32MinMaxEXT", "VK_EXT_shader_atomic_float2", 0b1'0000'1000},
    {5613, "AtomicFloat64MinMaxEXT", "VK_EXT_shader_atomic_float2", 0b10'0001'0000},
    {5616, "AtomicFloat16MinMaxEXT", "VK_EXT_shader_atomic_float2", 0b1000'0100},
    {5629, "ExpectAssumeKHR", "VK_KHR_shader_expect_assume", 0b1},
    {6022, "CooperativeMatrixKHR", "VK_KHR_cooperative_matrix", 0b1},
    {6024, "ReplicatedCompositesEXT", "VK_EXT_shader_replicated_composites", 0b1},
    {6026, "GroupNonUniformRotateKHR", "VK_KHR_shader_subgroup_rotate", 0b1},
    {6029, "FloatControls2", "VK_KHR_shader_float_controls2", 0b1},
    {6030, "FMAKHR", "VK_KHR_shader_fma", 0b111},
    {6095, "AtomicFloat16AddEXT", "VK_EXT_shader_atomic_float2", 0b100'0010},
});

constexpr const Extension* find_extension(std::string_view name) {
  const auto* found =
      std::ranges::find_if(kExtensions, [&](const Extension& known) { return known.name == name; });
  return found == kExtensions.end() ? nullptr : found;
}

static_assert(std::ranges::all_of(kCapabilities, [](const ExtensionCapability& capability) {
  return find_extension(capability.extension) != nullptr;
}));

bool has(const Physical& physical, const ExtensionCapability& capability) {
  if (!physical.has_extension(capability.extension)) return false;
  if (capability.features == 0) return true;
  const auto type = VkStructureType(find_extension(capability.extension)->features_type);
  const auto& flags =
      std::ranges::find(physical.shader_features, type, &ExtensionFeatures::sType)->flags;
  for (size_t index = 0; index < flags.size(); ++index) {
    if ((capability.features >> index & 1) && flags[index]) return true;
  }
  return false;
}

// For the capabilities that depend on what Physical names.
bool has_core_capability(const Physical& physical, uint32_t capability) {
  const VkPhysicalDeviceFeatures& core = physical.features.features;
  const auto& features11 = physical.features11;
  const auto& features12 = physical.features12;
  const auto& features13 = physical.features13;
  const auto& atomic_float = physical.atomic_float;
  const uint32_t operations = physical.properties11.subgroupSupportedOperations;
  // The two lists are in the same order.
  if (capability >= SpvCapabilityGroupNonUniform && capability <= SpvCapabilityGroupNonUniformQuad)
    return operations >> (capability - SpvCapabilityGroupNonUniform) & 1;
  for (const FloatControl& control : float_controls(physical)) {
    if (control.capability == capability) return std::ranges::count(control.supported, VK_TRUE) > 0;
  }
  const auto known = std::to_array<std::pair<uint32_t, bool>>({
      {SpvCapabilityMatrix, true},
      {SpvCapabilityShader, true},
      {SpvCapabilityDeviceGroup, true},
      {SpvCapabilityFloat16, features12.shaderFloat16},
      {SpvCapabilityFloat64, core.shaderFloat64},
      {SpvCapabilityInt8, features12.shaderInt8},
      {SpvCapabilityInt16, core.shaderInt16},
      {SpvCapabilityInt64, core.shaderInt64},
      {SpvCapabilityInt64Atomics,
       features12.shaderBufferInt64Atomics || features12.shaderSharedInt64Atomics},
      {SpvCapabilityStorageBuffer8BitAccess, features12.storageBuffer8BitAccess},
      {SpvCapabilityUniformAndStorageBuffer8BitAccess,
       features12.uniformAndStorageBuffer8BitAccess},
      {SpvCapabilityStoragePushConstant8, features12.storagePushConstant8},
      {SpvCapabilityStorageBuffer16BitAccess, features11.storageBuffer16BitAccess},
      {SpvCapabilityUniformAndStorageBuffer16BitAccess,
       features11.uniformAndStorageBuffer16BitAccess},
      {SpvCapabilityStoragePushConstant16, features11.storagePushConstant16},
      {SpvCapabilityVariablePointers, features11.variablePointers},
      {SpvCapabilityVariablePointersStorageBuffer, features11.variablePointersStorageBuffer},
      {SpvCapabilityPhysicalStorageBufferAddresses, features12.bufferDeviceAddress},
      {SpvCapabilityVulkanMemoryModel, features12.vulkanMemoryModel},
      {SpvCapabilityVulkanMemoryModelDeviceScope, features12.vulkanMemoryModelDeviceScope},
      {SpvCapabilityShaderNonUniform, true},
      {SpvCapabilityRuntimeDescriptorArray, features12.runtimeDescriptorArray},
      {SpvCapabilityUniformBufferArrayDynamicIndexing,
       core.shaderUniformBufferArrayDynamicIndexing},
      {SpvCapabilityStorageBufferArrayDynamicIndexing,
       core.shaderStorageBufferArrayDynamicIndexing},
      {SpvCapabilityUniformBufferArrayNonUniformIndexing,
       features12.shaderUniformBufferArrayNonUniformIndexing},
      {SpvCapabilityStorageBufferArrayNonUniformIndexing,
       features12.shaderStorageBufferArrayNonUniformIndexing},
      {SpvCapabilityGroupNonUniformPartitionedNV,
       operations & VK_SUBGROUP_FEATURE_PARTITIONED_BIT_NV},
      {SpvCapabilityDotProduct, features13.shaderIntegerDotProduct},
      {SpvCapabilityDotProductInputAll, features13.shaderIntegerDotProduct},
      {SpvCapabilityDotProductInput4x8Bit, features13.shaderIntegerDotProduct},
      {SpvCapabilityDotProductInput4x8BitPacked, features13.shaderIntegerDotProduct},
      {SpvCapabilityAtomicFloat32AddEXT,
       atomic_float.shaderBufferFloat32AtomicAdd || atomic_float.shaderSharedFloat32AtomicAdd},
      {SpvCapabilityAtomicFloat64AddEXT,
       atomic_float.shaderBufferFloat64AtomicAdd || atomic_float.shaderSharedFloat64AtomicAdd},
  });
  return std::ranges::count(known, std::pair(capability, true)) > 0;
}

}  // namespace

const char* find_shader_extension(const Physical& physical, std::string_view name) {
  const Extension* found = find_extension(name);
  return found && found->revision <= physical.validated_revision ? found->name : nullptr;
}

std::vector<ExtensionFeatures> shader_features_of(std::span<const char* const> extensions) {
  std::vector<ExtensionFeatures> features;
  for (const char* name : extensions) {
    if (const Extension* found = find_extension(name); found && found->features_type != 0)
      features.push_back({VkStructureType(found->features_type)});
  }
  return features;
}

void disable_bounds_checks(std::span<ExtensionFeatures> features) {
  for (ExtensionFeatures& some : features) {
    const Extension& extension = *std::ranges::find(kExtensions, static_cast<uint32_t>(some.sType),
                                                    &Extension::features_type);
    for (size_t index = 0; index < some.flags.size(); ++index) {
      if (extension.bounds_checks >> index & 1) some.flags[index] = VK_FALSE;
    }
  }
}

void check_capability(const Physical& physical, uint32_t capability) {
  const auto* listed = std::ranges::find(kCapabilities, capability, &ExtensionCapability::number);
  if (listed != kCapabilities.end()) {
    if (has(physical, *listed)) return;
    if (find_extension(listed->extension)->revision > physical.validated_revision) {
      base::fail(
          KEEL_ERROR_UNSUPPORTED, "the shader declares SPIR-V capability ", listed->name,
          ", which is newer than the validation layer in use. Upgrade that, or turn it off.");
    }
    base::fail(KEEL_ERROR_UNSUPPORTED, "the shader declares SPIR-V capability ", listed->name,
               ", which this device lacks. It is a part of ", listed->extension, '.');
  }
  if (has_core_capability(physical, capability)) return;
  const char* const name = codeobj::spirv_capability_name(capability);
  base::fail(KEEL_ERROR_UNSUPPORTED, "the shader declares SPIR-V capability ",
             name ? name : std::to_string(capability),
             ", which this device lacks or Keel does not enable");
}

std::array<FloatControl, 5> float_controls(const Physical& physical) {
  const VkPhysicalDeviceVulkan12Properties& has = physical.properties12;
#define KEEL_CONTROL(name)                                                          \
  SpvCapability##name, SpvExecutionMode##name, {                                    \
    has.shader##name##Float16, has.shader##name##Float32, has.shader##name##Float64 \
  }
  return {{
      {KEEL_CONTROL(SignedZeroInfNanPreserve), VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL, true},
      {KEEL_CONTROL(DenormPreserve), has.denormBehaviorIndependence, true},
      {KEEL_CONTROL(DenormFlushToZero), has.denormBehaviorIndependence, false},
      {KEEL_CONTROL(RoundingModeRTE), has.roundingModeIndependence, true},
      {KEEL_CONTROL(RoundingModeRTZ), has.roundingModeIndependence, false},
  }};
#undef KEEL_CONTROL
}

std::string describe_float_controls(const Physical& physical) {
  std::vector<std::string> names;
  for (const FloatControl& control : float_controls(physical)) {
    for (size_t index = 0; index < kFloatWidths.size(); ++index) {
      if (control.supported[index])
        names.push_back(
            base::concat(codeobj::spirv_capability_name(control.capability), kFloatWidths[index]));
    }
  }
  return base::join(names, " ");
}

}  // namespace keel::vulkan

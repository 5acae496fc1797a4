// What a device offers to compute shaders: the extensions and features that Keel enables, and the
// SPIR-V capabilities that shaders may then declare.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "drivers/vulkan/api.h"

namespace keel::vulkan {

struct Physical;

// Every extension's struct of features has this form, with as many flags as it needs. So Keel can
// use extensions that are newer than the headers that it is built with.
struct ExtensionFeatures {
  VkStructureType sType{};
  void* pNext = nullptr;
  std::array<VkBool32, 12> flags{};
};

// The extension's name with a static lifetime, if Keel enables it for shaders, and otherwise null.
// One that is newer than the validation layer in use is left out, since the layer would reject it.
const char* find_shader_extension(const Physical& physical, std::string_view name);

// Empty structs for those of `extensions` that serve compute shaders and have features.
std::vector<ExtensionFeatures> shader_features_of(std::span<const char* const> extensions);

// Turns off the features that would slow shaders down.
void disable_bounds_checks(std::span<ExtensionFeatures> features);

// Refuses, by name, a SPIR-V capability that a shader may not declare on this device.
void check_capability(const Physical& physical, uint32_t capability);

// One of the execution modes that say how floating-point operations behave.
struct FloatControl {
  uint32_t capability;
  uint32_t execution_mode;
  std::array<VkBool32, 3> supported;  // For each of kFloatWidths.
  // Which widths may differ in it.
  VkShaderFloatControlsIndependence independence;
  bool is_ieee;  // Whether it asks for what IEEE 754 does by default.
};

inline constexpr std::array<uint32_t, 3> kFloatWidths = {16, 32, 64};

std::array<FloatControl, 5> float_controls(const Physical& physical);

// The controls that the device has, as in "DenormPreserve16 RoundingModeRTE32".
std::string describe_float_controls(const Physical& physical);

}  // namespace keel::vulkan

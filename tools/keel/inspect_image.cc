#include "tools/keel/inspect_image.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/scalar_types.h"
#include "base/text.h"
#include "tools/keel/inspect_demangle.h"
#include "tools/keel/output.h"

namespace keel::tool {

std::string ListedImage::version() const {
  const std::string_view format = info.format;
  if (info.version_major == 0) return "";
  if (format == "cubin" || format == "amdgpu") return base::concat(info.version_major);
  return base::concat(info.version_major, '.', info.version_minor);
}

const char* kind_name(keel_parameter_kind_t kind) {
  constexpr std::array kNames = {"unknown", "value", "buffer", "local", "opaque", "hidden"};
  return kNames[kind < kNames.size() ? kind : 0];
}

const char* pointee_name(keel_scalar_type_t type) {
  return type != KEEL_SCALAR_UNKNOWN ? base::kScalarTypes.at(type).name : "";
}

const char* type_name(keel_value_type_t type) {
  constexpr std::array kNames = {"", "signed", "unsigned", "integer", "float", "composite"};
  return kNames[type < kNames.size() ? type : 0];
}

InspectedImage::InspectedImage(keel_code_object_t* object, uint32_t index) {
  keel_code_t* code = nullptr;
  if (keel_code_object_read(object, index, &code) != KEEL_OK) {
    error_ = keel_error_message();
    return;
  }
  code_.reset(code);
  check(keel_code_info(code, &info_));
}

std::vector<InspectedKernel> InspectedImage::kernels(
    const std::vector<std::string>& filters) const {
  std::vector<InspectedKernel> kernels;
  for (uint32_t index = 0; index < info_.kernel_count; ++index) {
    InspectedKernel kernel{.info = {sizeof kernel.info}, .details = {sizeof kernel.details}};
    check(keel_code_kernel(code_.get(), index, &kernel.info, &kernel.details));
    kernel.demangled = demangle(kernel.info.name);
    const auto matches = [&](const std::string& filter) {
      return std::strstr(kernel.info.name, filter.c_str()) ||
             kernel.demangled.find(filter) != std::string::npos;
    };
    if (!filters.empty() && std::ranges::none_of(filters, matches)) continue;
    const uint32_t visible = kernel.info.parameter_count;
    for (uint32_t place = 0; place < visible + kernel.details.hidden_parameter_count; ++place) {
      keel_parameter_info_t parameter{sizeof parameter};
      check(keel_code_parameter(code_.get(), index, place, &parameter));
      (place < visible ? kernel.parameters : kernel.hidden_parameters).push_back(parameter);
    }
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

std::vector<keel_variable_info_t> InspectedImage::variables() const {
  std::vector<keel_variable_info_t> variables(info_.variable_count, {sizeof(keel_variable_info_t)});
  for (uint32_t index = 0; index < variables.size(); ++index) {
    check(keel_code_variable(code_.get(), index, &variables[index]));
  }
  return variables;
}

std::vector<keel_constant_info_t> InspectedImage::constants() const {
  std::vector<keel_constant_info_t> constants(info_.constant_count, {sizeof(keel_constant_info_t)});
  for (uint32_t index = 0; index < constants.size(); ++index) {
    check(keel_code_constant(code_.get(), index, &constants[index]));
  }
  return constants;
}

}  // namespace keel::tool

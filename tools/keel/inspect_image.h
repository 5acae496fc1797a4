// One image of a code object, read through the public API for `keel inspect`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keel/code_object.h"

namespace keel::tool {

struct ListedImage {
  uint32_t index;
  keel_image_info_t info;

  // Such as "8.7" or "5", or "" if it has none.
  std::string version() const;
};

struct InspectedKernel {
  keel_kernel_info_t info;
  keel_kernel_details_t details;
  std::string demangled;  // The name itself, unless it is a C++ name.
  std::vector<keel_parameter_info_t> parameters;
  std::vector<keel_parameter_info_t> hidden_parameters;
};

// "value", "buffer" and so on.
const char* kind_name(keel_parameter_kind_t kind);
// "signed", "float" and so on, or "" if it is not known.
const char* pointee_name(keel_scalar_type_t type);  // "" if it is not known.
const char* type_name(keel_value_type_t type);

class InspectedImage {
 public:
  // A damaged image is no failure here: it has an error() and nothing in it.
  InspectedImage(keel_code_object_t* object, uint32_t index);

  const std::string& error() const { return error_; }
  const keel_code_info_t& info() const { return info_; }

  // Those whose name, mangled or not, holds one of `filters`. All, if there are none.
  std::vector<InspectedKernel> kernels(const std::vector<std::string>& filters) const;
  std::vector<keel_variable_info_t> variables() const;
  std::vector<keel_constant_info_t> constants() const;

 private:
  std::unique_ptr<keel_code_t, void (*)(keel_code_t*)> code_{nullptr, keel_code_release};
  keel_code_info_t info_{sizeof info_};
  std::string error_;
};

}  // namespace keel::tool

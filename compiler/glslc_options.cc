#include "compiler/glslc_options.h"

#include <algorithm>

#include "base/failure.h"

namespace keel::compiler {
namespace {

struct Spelling {
  std::string_view glslc;
  std::string_view glslang;  // Empty if there is nothing to pass on.
};

// -O would drop unused bindings and with them a kernel's parameters, and the driver optimises
// anyway. The route itself acts on -Werror.
constexpr Spelling kSpellings[] = {
    {"-O", ""},
    {"-O0", "-Od"},
    {"-c", ""},
    {"-Werror", ""},
    {"-fshader-stage=comp", ""},
    {"-fshader-stage=compute", ""},
    {"-fentry-point=main", ""},
    {"-fpreserve-bindings", ""},
    {"-fauto-bind-uniforms", "--auto-map-bindings"},
    {"-fauto-map-locations", "--auto-map-locations"},
    {"-fnan-clamp", "--nan-clamp"},
    {"-fssbo-binding-base", "--shift-ssbo-binding"},
    {"-fubo-binding-base", "--shift-UBO-binding"},
};

Strings translate(const std::string& option) {
  if (const auto* known = std::ranges::find(kSpellings, option, &Spelling::glslc);
      known != std::end(kSpellings)) {
    return known->glslang.empty() ? Strings() : Strings{std::string(known->glslang)};
  }
  const std::string name = option.substr(0, option.find('=') + 1);
  const std::string value = option.substr(name.size());
  if (name == "-fshader-stage=" || (name == "--target-env=" && !value.starts_with("vulkan")))
    base::fail(KEEL_ERROR_INVALID_ARGUMENT,
               "Keel runs only Vulkan's compute shaders, so it refuses ", option);
  if (name == "--target-env=") return {"--target-env", value == "vulkan" ? "vulkan1.0" : value};
  if (name == "--target-spv=" && value.starts_with("spv"))
    return {"--target-env", "spirv" + value.substr(3)};
  if (name == "-std=") {
    const std::string number = value.substr(0, value.find_first_not_of("0123456789"));
    return {"--glsl-version", value.ends_with("es") ? value : number};
  }
  return {option};
}

}  // namespace

Strings to_glslang_options(const Strings& options) {
  Strings result;
  for (const std::string& option : options) result = std::move(result) + translate(option);
  return result;
}

}  // namespace keel::compiler

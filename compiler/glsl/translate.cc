#include "compiler/glsl/translate.h"

#include <cstdlib>

#include "compiler/glsl/translator.h"
#include "compiler/large_stack.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;

// The translator recurses through statements, expressions and calls. This many levels of them fit
// its stack, also with the larger frames of a sanitizer.
constexpr size_t kDeepest = 6000;

// "file:line", by the marks that the preprocessor leaves.
std::string locate(std::string_view source, size_t offset) {
  std::string_view file;
  size_t line = 1;
  std::string_view rest = source.substr(0, offset);
  for (; rest.find('\n') != std::string_view::npos; ++line) {
    const std::string_view text = take_line(rest);
    if (!text.starts_with("# ")) continue;
    line = std::strtoull(&text[2], nullptr, 10) - 1;
    file = text.substr(0, text.rfind('"')).substr(text.find('"') + 1);
  }
  return concat(file, ':', line);
}

Strings translate_each_kernel(const Parsed& parsed) {
  try {
    const Program program(parsed.syntax_tree, parsed.preprocessed);
    Strings shaders;
    for (const codeobj::Kernel& kernel : parsed.kernels) {
      Findings findings;
      std::string shader = Translator(program, findings).translate(kernel);
      shaders.push_back(findings == Findings() ? shader
                                               : Translator(program, findings).translate(kernel));
    }
    return shaders;
  } catch (const Refusal& refusal) {
    base::fail(KEEL_ERROR_COMPILE_FAILED, locate(parsed.preprocessed, refusal.offset),
               ": error: ", refusal.construct,
               " is outside the subset of OpenCL C that runs on Vulkan");
  }
}

}  // namespace

Translator::Nesting::Nesting(Translator& translator, const Node& node) : depth_(translator.depth_) {
  if (++depth_ > kDeepest)
    refuse(node, "code that is, with its callers, nested more than ", kDeepest, " deep");
}

Strings translate(const Parsed& parsed) {
  Strings shaders;
  run_on_large_stack([&] { shaders = translate_each_kernel(parsed); });
  return shaders;
}

}  // namespace keel::compiler::glsl

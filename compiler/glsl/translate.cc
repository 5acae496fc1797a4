#include "compiler/glsl/translate.h"

#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <future>

#include "compiler/glsl/translator.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;

// The translator recurses through statements, expressions and calls. This many levels of them fit
// its stack, also with the larger frames of a sanitizer.
constexpr size_t kDeepest = 6000;
constexpr size_t kStackBytes = 64 << 20;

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

// On a thread of its own, since the caller's stack may be small.
Strings translate(const Parsed& parsed) {
  using Task = std::packaged_task<Strings()>;
  Task task([&] { return translate_each_kernel(parsed); });
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int error = pthread_create(
      &thread, &attributes,
      [](void* work) -> void* { return (*static_cast<Task*>(work))(), nullptr; }, &task);
  pthread_attr_destroy(&attributes);
  if (error != 0)
    base::fail(KEEL_ERROR_OUT_OF_MEMORY,
               "cannot start a thread to compile on: ", std::strerror(error));
  pthread_join(thread, nullptr);
  return task.get_future().get();
}

}  // namespace keel::compiler::glsl

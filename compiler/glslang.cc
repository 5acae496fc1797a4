// The routes to Vulkan.
#include "base/failure.h"
#include "codeobj/spirv_editor.h"
#include "compiler/glsl/translate.h"

namespace keel::compiler {
namespace {

std::string run_glslang(const Compilation& compilation, const Scratch& scratch,
                        std::string_view text, const std::string& name, const Strings& options,
                        std::string& log) {
  const std::string input = scratch.write("source.comp", text);
  const std::string output = scratch.path("output");
  const Strings command =
      Strings{compilation.glslang.require(), "--quiet", "--target-env", "vulkan1.2"} + options +
      Strings{"-o", output, input};
  const auto renamed = [&](std::string message) {
    replace_all(message, input + '\n', "");
    replace_all(message, input, name);
    return message;
  };
  try {
    std::string image = run(command, scratch, output, log);
    log = renamed(log);
    return image;
  } catch (const base::Failure& failure) {
    base::fail(failure.status(), renamed(failure.what()));
  }
}

std::string with_conversions_kept(const std::string& image) {
  codeobj::SpirvEditor editor(codeobj::as_bytes(image));
  codeobj::keep_conversions(editor);
  const std::vector<uint32_t> words = editor.finish();
  return {reinterpret_cast<const char*>(words.data()), words.size() * 4};
}

}  // namespace

Product opencl_with_glslang(const Compilation& compilation) {
  compilation.clang.require();
  compilation.glslang.require();
  Product product;
  const Parsed parsed = parse_with_clang(compilation, product.log);
  if (parsed.kernels.empty())
    base::fail(KEEL_ERROR_COMPILE_FAILED, compilation.source.name, " has no kernel");
  const Strings shaders = glsl::translate(parsed);
  const Scratch scratch;
  for (size_t index = 0; index < shaders.size(); ++index) {
    const std::string& name = parsed.kernels[index].name;
    if (name.starts_with("keel_")) {
      base::fail(KEEL_ERROR_COMPILE_FAILED,
                 "on Vulkan, names that start with keel_ are Keel's own: rename the kernel ", name);
    }
    std::string warnings;  // They would be about lines that the user never wrote.
    try {
      const std::string image =
          run_glslang(compilation, scratch, shaders[index], "the GLSL for " + name,
                      {"-e", name, "--source-entrypoint", "main"}, warnings);
      product.entries.push_back({entry_id(compilation.target, name), with_conversions_kept(image)});
    } catch (const base::Failure& failure) {
      base::fail(failure.status(), "Keel could not translate the kernel ", name, ". ",
                 failure.what());
    }
  }
  return product;
}

Product glsl_with_glslang(const Compilation& compilation) {
  Product product;
  const Scratch scratch;
  scratch.write("keel/kernel.h", own_files().find("kernel.h"));
  std::string image =
      run_glslang(compilation, scratch, compilation.source.text, compilation.source.name,
                  compilation.source.preprocessor_options() + Strings{"-I" + scratch.path("")} +
                      compilation.source.options,
                  product.log);
  product.entries.push_back({entry_id(compilation.target), std::move(image)});
  return product;
}

}  // namespace keel::compiler

// The routes to Vulkan.
#include <algorithm>
#include <cstring>
#include <map>

#include "base/failure.h"
#include "codeobj/spirv_editor.h"
#include "compiler/dependencies.h"
#include "compiler/directives.h"
#include "compiler/glsl/translate.h"
#include "compiler/glslc_options.h"

namespace keel::compiler {
namespace {

// Turns on #include, as glslc does. Only newer glslang has an option for such a line, but every
// version puts a -D into the shader's preamble, where a carriage return starts another line.
constexpr const char* kEnableIncludes =
    "-DKEEL_TARGET_VULKAN=1\r#extension GL_GOOGLE_include_directive : enable";

// Messages have `name` in place of the path `input`.
std::string run_glslang(const Compilation& compilation, const Scratch& scratch,
                        const std::string& input, const std::string& name, const Strings& options,
                        std::string& log) {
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

// Older glslang searches no folder for #include <name>. It is given copies of the files, in which
// each #include names another copy. Every line keeps its number.
class HeaderCopies {
 public:
  HeaderCopies(const Source& source, const Scratch& scratch) : source_(source), scratch_(scratch) {}

  // Gives the source's own text.
  std::string write() {
    std::string text = redirected(source_.text, source_.name);
    for (size_t index = 0; index < paths.size(); ++index) {
      const std::string path = paths[index];
      copies_.push_back(
          scratch_.write_source(name_of(index), redirected(read_text(path).value_or(""), path)));
    }
    return text;
  }

  std::string with_original_names(std::string message) const {
    for (size_t index = 0; index < copies_.size(); ++index)
      replace_all(message, copies_[index], paths[index]);
    return message;
  }

  Strings paths;  // Of the originals.

 private:
  static std::string name_of(size_t index) { return base::concat("keel-header-", index, ".glsl"); }

  std::string redirected(std::string_view text, const std::string& includer) {
    std::string result;
    size_t copied = 0;
    for (const LogicalLine& line : logical_lines(text, Language::kGlsl)) {
      const std::optional<HeaderName> header = header_name(line.operand);
      if (line.directive != "include" || !header) continue;
      const Strings places =
          places_of(*header, includer, source_.folders + Strings{scratch_.path("")});
      const auto found =
          std::ranges::find_if(places, [](auto& it) { return !file_identity(it).empty(); });
      if (found == places.end()) continue;
      const auto [place, is_new] = indices_.try_emplace(real_path(*found), paths.size());
      if (is_new) paths.push_back(*found);
      result += base::concat(text.substr(copied, line.begin - copied), "#include \"",
                             name_of(place->second), '"');
      result.append(std::ranges::count(text.substr(line.begin, line.end - line.begin), '\n'), '\n');
      copied = line.end;
    }
    return result.append(text.substr(copied));
  }

  const Source& source_;
  const Scratch& scratch_;
  Strings copies_;
  std::map<std::string, size_t> indices_;  // Into `paths`, by real path.
};

}  // namespace

Product opencl_with_glslang(const Compilation& compilation) {
  compilation.clang.require();
  compilation.glslang.require();
  Product product;
  const Parsed parsed = parse_with_clang(compilation, product.log);
  product.files_read = parsed.files_read;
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
      const std::string image = run_glslang(
          compilation, scratch, scratch.write("source.comp", shaders[index]),
          "the GLSL for " + name, {"-e", name, "--source-entrypoint", "main"}, warnings);
      product.entries.push_back({entry_id(compilation.target, name), with_conversions_kept(image)});
    } catch (const base::Failure& failure) {
      base::fail(failure.status(), "Keel could not translate the kernel ", name, ". ",
                 failure.what());
    }
  }
  return product;
}

Product glsl_with_glslang(const Compilation& compilation) {
  const Source& source = compilation.source;
  const Scratch scratch;
  scratch.write(kDeviceHeader, own_files().find("kernel.h"));
  const std::string dependencies = scratch.path("dependencies");
  const Strings options = Strings{kEnableIncludes, "--depfile", dependencies} +
                          source.preprocessor_options() + Strings{"-I" + scratch.path("")} +
                          to_glslang_options(source.options);
  Product product;
  HeaderCopies copies(source, scratch);
  const auto compile = [&](std::string_view text) {
    try {
      return run_glslang(compilation, scratch, scratch.write_source("source.comp", text),
                         source.name, options, product.log);
    } catch (const base::Failure& failure) {
      base::fail(failure.status(), copies.with_original_names(failure.what()));
    }
  };
  std::string image;
  try {
    image = compile(source.text);
  } catch (const base::Failure& failure) {
    if (!std::strstr(failure.what(), "Could not process include directive")) throw;
    image = compile(copies.write());
  }
  product.log = copies.with_original_names(product.log);
  if (std::ranges::count(source.options, "-Werror") > 0 && has_word(product.log, "WARNING"))
    base::fail(KEEL_ERROR_COMPILE_FAILED, "with -Werror, a warning is an error:\n", product.log);
  if (const std::optional<std::string> rule = read_file(dependencies))
    product.files_read = read_dependency_file(*rule) + copies.paths;
  product.entries.push_back({entry_id(compilation.target), std::move(image)});
  return product;
}

}  // namespace keel::compiler

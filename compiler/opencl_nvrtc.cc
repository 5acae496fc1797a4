// The route from OpenCL C to PTX for hosts that have NVRTC and no clang.
#include <algorithm>
#include <cstdlib>

#include "compiler/large_stack.h"
#include "compiler/library.h"
#include "compiler/nvrtc.h"
#include "compiler/without_clang/translate.h"

namespace keel::compiler {
namespace {

using base::concat;
using without_clang::Preprocessed;
using without_clang::Token;

bool has_option(const Source& source, std::string_view option) {
  return std::ranges::count(source.options, option) > 0;
}

// PTX for sm_90 also runs on later GPUs, which this NVRTC may not know.
long architecture_of(const Target& target) {
  return std::min(std::strtol(&target.name[3], nullptr, 10), 90L);
}

// NVRTC's -use_fast_math would go further than OpenCL's relaxed maths may, as in pow(-2, 2).
Strings nvrtc_options(const Compilation& compilation) {
  const Source& source = compilation.source;
  const bool is_relaxed = has_option(source, "-cl-fast-relaxed-math") ||
                          has_option(source, "-cl-unsafe-math-optimizations");
  Strings options = {concat("-arch=compute_", architecture_of(compilation.target)), "-std=c++20",
                     "-default-device", "-device-int128", "-w"};
  options = options +
            (is_relaxed ? Strings{"-prec-div=false", "-prec-sqrt=false"} : Strings{"-fmad=false"});
  if (has_option(source, "-cl-denorms-are-zero")) options.emplace_back("-ftz=true");
  for (const std::string& option : source.options) {
    // OpenCL's other options allow something, or are about warnings.
    if (!option.starts_with("-cl-") && !option.starts_with("-W") && option != "-w" &&
        option != "-ffp-contract=off")
      options.push_back(option);
  }
  return options;
}

std::string prelude_for(const Compilation& compilation) {
  for (const std::string& option : compilation.source.options) {
    constexpr std::array kKnown = {"CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0",
                                   "cl1.0", "cl1.1", "cl1.2", "cl2.0", "cl3.0"};
    if (option.starts_with("-cl-std=") &&
        std::ranges::count(kKnown, option.substr(option.find('=') + 1)) == 0)
      base::fail(KEEL_ERROR_COMPILE_FAILED, "without clang, -cl-std takes CL1.0 to CL3.0, and not ",
                 option);
  }
  const int version = opencl_c_version(compilation.source);
  std::string text = concat("#define __OPENCL_C_VERSION__ ", version, "\n#define __CUDA_ARCH__ ",
                            10 * architecture_of(compilation.target), '\n');
  Strings macros = opencl_features(compilation.target, version);
  if (has_option(compilation.source, "-cl-fast-relaxed-math"))
    macros.emplace_back("__FAST_RELAXED_MATH__");
  for (const std::string& macro : macros) text += concat("#define ", macro, " 1\n");
  return concat(text, "#line 1\n", own_files().find("prelude.cl"));
}

// The names that the source may call. None counts as defined, since the source's own functions hide
// the library's only from the source.
Names called_names(const Preprocessed& program) {
  Names names;
  for (size_t index = program.first_own; program.tokens[index].kind != Token::kEnd; ++index) {
    const Token& token = program.tokens[index];
    const std::string_view next = program.tokens[index + 1].text;
    if (token.kind == Token::kName &&
        (next == "(" || (next == ")" && program.tokens[index + 2].text == "(")))
      names.used.emplace(token.text);
    const bool is_half =
        token.kind == Token::kNumber
            ? (token.text.back() | 32) == 'h'
            : token.text.starts_with("half") || token.text.find("_half") != std::string_view::npos;
    if (is_half) names.used.emplace(kHalfExtension);
  }
  return names;
}

// NVRTC 13.0 turns a sum of small products into a dot product of 32 bits, also where the sum
// has 64. The switch for that is not documented, so it is used only if a sample shows the fault.
Strings mending_options(const Compilation& compilation, const std::string& architecture) {
  const Compiled sample = run_nvrtc(compilation,
                                    "__global__ void k(signed char* a, unsigned* b, long* sum) { "
                                    "*sum = a[0] * 3l + a[1] * 5l + *b; }",
                                    {architecture});
  return has_word(sample.ptx, "dp2a") ? Strings{"-Xnvvm=-Xllc", "-Xnvvm=-enable-dot=0"} : Strings();
}

// The source is preprocessed twice: to learn what it needs of the library, and then after that.
Product compile(const Compilation& compilation) {
  const Source& source = compilation.source;
  const std::string prelude = prelude_for(compilation);
  without_clang::Texts texts;
  const Names names = called_names(without_clang::preprocess(prelude, source, texts));
  Preprocessed program = without_clang::preprocess(
      prelude + library_for(names, compilation.target, true), source, texts);
  if (has_option(source, "-w")) program.log.clear();
  if (has_option(source, "-Werror") && !program.log.empty())
    base::fail(KEEL_ERROR_COMPILE_FAILED, program.log);
  const without_clang::Translation translation = without_clang::translate(
      program, {.prefers_float = has_option(source, "-cl-single-precision-constant"),
                .contracts = !has_option(source, "-ffp-contract=off")});
  const Strings options = nvrtc_options(compilation);
  Compiled compiled =
      run_nvrtc(compilation, translation.code, options + mending_options(compilation, options[0]));
  replace_all(compiled.ptx, without_clang::kExportPrefix, "");
  return {
      {{entry_id(compilation.target), annotate_ptx(std::move(compiled.ptx), translation.kernels)}},
      program.log + compiled.log,
      std::move(program.files_read)};
}

}  // namespace

Product opencl_with_nvrtc(const Compilation& compilation) {
  Product product;
  run_on_large_stack([&] { product = compile(compilation); });
  return product;
}

}  // namespace keel::compiler

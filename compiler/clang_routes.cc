// The routes that run clang. OpenCL C goes through it twice: first alone, which tells what it
// calls, and then after the part of Keel's library that has those built-ins.
#include <algorithm>

#include "base/failure.h"
#include "codeobj/annotations.h"
#include "compiler/clang.h"
#include "compiler/flatten.h"
#include "compiler/large_stack.h"
#include "compiler/llvm_module.h"
#include "compiler/llvm_signatures.h"
#include "compiler/llvm_text.h"
#include "compiler/without_clang/preprocessor.h"

namespace keel::compiler {
namespace {

using base::concat;
using base::fail;

void refuse_undefined(const Compilation& compilation, const Strings& missing) {
  if (missing.empty()) return;
  const std::string& name = compilation.source.name;
  if (std::ranges::any_of(missing, is_image_function)) {
    fail(KEEL_ERROR_COMPILE_FAILED, name, " uses images (", base::join(missing),
         "), which Keel does not support. Use a buffer.");
  }
  fail(compilation.library ? KEEL_ERROR_COMPILE_FAILED : KEEL_ERROR_UNAVAILABLE, name,
       " calls what is not defined: ", base::join(missing),
       compilation.library ? ""
                           : ". For OpenCL C's built-in functions, " + compilation.library.absence);
}

// Only the vendor can preprocess its source, so every name in the text counts. Macros may make more
// names, and hide definitions: those are found as if the device had all that Keel can add.
Names names_for_vendor(const Compilation& compilation, const std::string& text) {
  Names names = scan_names(text);
  const Target& target = compilation.target;
  if (text.find("##") == text.npos &&
      library_for(names, target) == library_for({names.used}, target))
    return names;
  std::string prelude = "#define KEEL_TARGET_OPENCL 1\n";
  const int version = opencl_c_version(compilation.source);
  for (const char* macro : {"__OPENCL_VERSION__ ", "__OPENCL_C_VERSION__ "})
    prelude += concat("#define ", macro, version, '\n');
  for (const std::string& feature : opencl_features(target, version))
    prelude += concat("#define ", feature, " 1\n");
  std::string expanded;
  try {
    run_on_large_stack([&] {
      without_clang::Texts texts;
      for (const auto& token : without_clang::preprocess(prelude, compilation.source, texts).tokens)
        expanded.append(token.text) += ' ';
    });
  } catch (const base::Failure&) {
    return names;  // The vendor may take other branches, and reports its own errors.
  }
  Names likely = scan_names(expanded);
  likely.used.merge(names.used);
  return likely;
}

}  // namespace

Product opencl_with_clang(const Compilation& compilation) {
  Product product;
  Clang clang(compilation, product);
  const std::string alone = clang.check();
  const Names names = LlvmModule(alone).names();
  Signatures kernels = read_signatures(alone);
  LlvmModule module(clang.link(library_for(names, compilation.target)));
  module.link_to_library(names);
  refuse_undefined(compilation, module.undefined());
  module.make_kernels_callable();
  module.pass_services(kernels);
  std::string image;
  if (compilation.target.is_nvidia()) {
    module.adapt_to_cuda();
    image = annotate_ptx(clang.back_end(module.text()), kernels);
  } else {
    module.adapt_to_amd(clang.code_object_version());
    image = clang.back_end(module.text()) + codeobj::write_annotations(kernels);
  }
  product.entries.push_back({entry_id(compilation.target), std::move(image)});
  return product;
}

Product ir_with_clang(const Compilation& compilation) {
  const std::string_view text = compilation.source.text;
  const char* const other = compilation.target.is_nvidia() ? "amdgcn-amd-" : "nvptx64-";
  if (text.find(text.starts_with("BC") ? other : concat("target triple = \"", other)) !=
      text.npos) {
    fail(KEEL_ERROR_WRONG_TARGET, compilation.source.name, " is LLVM IR for ",
         compilation.target.is_nvidia() ? "AMD" : "NVIDIA", " GPUs, and cannot be compiled for ",
         compilation.target.name);
  }
  Product product;
  Clang clang(compilation, product);
  std::string image = clang.back_end(text);
  const std::string printed = clang.reprint(text);
  if (compilation.target.is_amd()) {
    LlvmModule module(printed);
    const std::string unchanged = module.text();
    module.safeguard_for_amd();
    if (const std::string changed = module.text(); changed != unchanged) {
      product.log.clear();
      image = clang.back_end(changed);
    }
  }
  const std::string comments = codeobj::write_annotations(read_plain_signatures(printed));
  product.entries.push_back({entry_id(compilation.target),
                             compilation.target.is_nvidia() ? comments + image : image + comments});
  return product;
}

// Without clang the source goes unchecked, and the vendor tells what it can of the parameters.
Product opencl_for_vendor(const Compilation& compilation) {
  Product product;
  const Flattened flattened = flatten(compilation.source);
  std::string image = concat(codeobj::kOpenclMagic,
                             base::join(compilation.source.options + flattened.options, " "), '\n');
  if (compilation.clang)
    image += codeobj::write_annotations(read_signatures(Clang(compilation, product).check()));
  image += "#define KEEL_TARGET_OPENCL 1\n";
  const std::string library =
      library_for(names_for_vendor(compilation, flattened.text), compilation.target);
  if (!library.empty())
    image += concat("#ifndef ", codeobj::kNoLibraryMacro, '\n', library, "#endif\n");
  image += flattened.text;
  product.files_read = flattened.files_read;
  product.entries.push_back({entry_id(compilation.target), std::move(image)});
  return product;
}

// The tree omits swizzles, which must thus be read from a text that has no macros left. It also has
// the code that is never run, and so calls built-ins that the IR does not.
Parsed parse_with_clang(const Compilation& compilation, std::string& log) {
  Product product;
  Clang clang(compilation, product);
  Parsed parsed{.kernels = read_signatures(clang.check()), .preprocessed = clang.preprocess("")};
  Names names = scan_names(after(parsed.preprocessed, concat('"', kOptionsFile, '"')));
  names.defined.clear();  // The library's functions have a prefix here.
  for (const char* type : {"half", "half2", "half3", "half4", "half8", "half16"}) {
    if (names.used.contains(type)) names.used.emplace(kHalfExtension);
  }
  const std::string library = library_for(names, compilation.target);
  if (!library.empty()) parsed.preprocessed = clang.preprocess(library);
  parsed.syntax_tree = clang.syntax_tree(parsed.preprocessed);
  parsed.files_read = std::move(product.files_read);
  log += product.log;
  return parsed;
}

}  // namespace keel::compiler

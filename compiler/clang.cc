// The routes that run clang.
#include <algorithm>
#include <cstdlib>

#include "base/failure.h"
#include "codeobj/annotations.h"
#include "compiler/llvm_ir.h"

namespace keel::compiler {
namespace {

using base::concat;
using base::fail;

Strings common_options(const Compilation& compilation) {
  return {compilation.clang.require(), "-fno-color-diagnostics", "-fno-crash-diagnostics",
          "-Wno-unused-command-line-argument"};
}

// The oldest PTX that has the architecture, so that old drivers take it. PTX for sm_90 also runs on
// later GPUs, which clang may not know.
Strings nvidia_options(std::string target) {
  const int number = std::strtol(&target[3], nullptr, 10);
  if (number > 90 && target.back() <= '9') target = "sm_90";
  const int ptx = target.back() > '9' ? (number > 90 ? 88 : 80)
                  : number >= 89      ? 78
                  : number >= 86      ? 74
                                      : 70;
  return {"--target=nvptx64-nvidia-cuda",
          "-march=" + target,
          "--cuda-path=/dev/null",
          "-Xclang",
          "-target-feature",
          "-Xclang",
          concat("+ptx", ptx)};
}

constexpr std::string_view kVersionOption = "-mcode-object-version=";

// Every ROCr since 4.1 loads version 4, but generic processors came with 6.
std::string code_object_version(const Compilation& compilation) {
  std::string version = compilation.target.name.find("generic") == std::string::npos ? "4" : "6";
  for (const std::string& option : compilation.source.options) {
    if (option.starts_with(kVersionOption)) version = option.substr(kVersionOption.size());
  }
  return version;
}

Strings gpu_options(const Compilation& compilation) {
  if (compilation.target.is_nvidia()) return nvidia_options(compilation.target.name);
  return {"--target=amdgcn-amd-amdhsa", "-mcpu=" + compilation.target.name};
}

Strings library_options(const Compilation& compilation) {
  if (!compilation.library) return {"-nogpulib"};
  if (!compilation.library.path.ends_with(".bc"))
    return {"--rocm-device-lib-path=" + compilation.library.path};
  return {"-nogpulib", "-Wno-linker-warnings",  "-Xclang", "-mlink-builtin-bitcode",
          "-Xclang",   compilation.library.path};
}

class Clang {
 public:
  Clang(const Compilation& compilation, std::string& log) : compilation_(compilation), log_(log) {}

  // `options` come before the user's, which may thus override them.
  std::string front_end(const std::string& text, const Strings& options) {
    Strings command = common_options(compilation_) + Strings{"-x", "cl", "-cl-std=CL1.2"} + options;
    for (const std::string& folder : compilation_.source.folders) command.push_back("-I" + folder);
    for (const std::string& option : compilation_.source.options) {
      if (!option.starts_with(kVersionOption)) command.push_back(option);
    }
    return run(command + Strings{scratch.write("source.cl", text)}, scratch,
               std::ranges::count(options, output) == 0 ? "" : output, log_);
  }

  std::string to_ir(const std::string& text, const Strings& options) {
    return front_end(text, options + Strings{"-cl-kernel-arg-info", "-fno-discard-value-names",
                                             "-S", "-emit-llvm", "-o", output});
  }

  std::string back_end(std::string_view ir) {
    const std::string input = scratch.write("source.ll", ir);
    const Strings command = common_options(compilation_) + gpu_options(compilation_) +
                            Strings{"-nogpulib", "-O3", "-Wno-override-module",
                                    concat(kVersionOption, code_object_version(compilation_))} +
                            compilation_.source.options + Strings{"-x", "ir", input, "-o", output};
    try {
      return run(compilation_.target.is_nvidia() ? command + Strings{"-S"} : command, scratch,
                 output, log_);
    } catch (const base::Failure& failure) {
      std::string message = failure.what();
      if (message.find("\"ld.lld\" doesn't exist") != std::string::npos) {
        fail(KEEL_ERROR_UNAVAILABLE, "AMD targets need lld. Install that of the version of ",
             compilation_.clang.path, " (Debian: lld-19).");
      }
      if (compilation_.source.language == Language::kIr)
        replace_all(message, input, compilation_.source.name);
      fail(failure.status(), message);
    }
  }

  // Text or bitcode, as text in clang's own layout.
  std::string reprint(std::string_view ir) {
    std::string repeated;  // The back end has given the same warnings.
    return run(common_options(compilation_) + gpu_options(compilation_) +
                   Strings{"-nogpulib", "-fno-discard-value-names", "-S", "-emit-llvm", "-Xclang",
                           "-disable-llvm-passes", "-x", "ir", scratch.write("source.ll", ir), "-o",
                           output},
               scratch, output, repeated);
  }

  const Scratch scratch;
  const std::string output = scratch.path("output");

 private:
  const Compilation& compilation_;
  std::string& log_;
};

}  // namespace

Product opencl_with_clang(const Compilation& compilation) {
  Product product;
  Clang clang(compilation, product.log);
  const std::string text =
      concat("#define KEEL_TARGET_", compilation.target.is_nvidia() ? "CUDA" : "AMD",
             " 1\n#line 1 \"keel/builtins.cl\"\n", own_files().find("builtins.cl"),
             "#line 1 \"keel/mended_maths.cl\"\n", own_files().find("mended_maths.cl"),
             compilation.source.flattened());
  std::string ir = clang.to_ir(text, gpu_options(compilation) + library_options(compilation) +
                                         Strings{"-O3", "-Xclang", "-disable-llvm-passes"});
  if (const Strings missing = undefined_functions(ir); !missing.empty()) {
    fail(compilation.library ? KEEL_ERROR_COMPILE_FAILED : KEEL_ERROR_UNAVAILABLE,
         compilation.source.name, " calls what is not defined: ", base::join(missing),
         compilation.library
             ? ""
             : ". For OpenCL C's built-in functions, " + compilation.library.absence);
  }
  std::string image;
  if (compilation.target.is_nvidia()) {
    image = annotate_ptx(clang.back_end(adapt_to_cuda(ir)), read_signatures(ir));
  } else {
    // Clang stops OpenCL kernels at 256 work-items, where the hardware and the other targets go on.
    replace_all(ir, "flat-work-group-size\"=\"1,256\"", "flat-work-group-size\"=\"1,1024\"");
    // libclc links only into a module of clang's default version.
    constexpr std::string_view kFlag = "_code_object_version\", i32 ";
    if (const size_t flag = ir.find(kFlag); flag != std::string::npos)
      ir.replace(flag + kFlag.size(), 1, code_object_version(compilation));
    image = clang.back_end(ir) + codeobj::write_annotations(read_signatures(ir));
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
  Clang clang(compilation, product.log);
  const std::string image = clang.back_end(text);
  const std::string comments =
      codeobj::write_annotations(read_plain_signatures(clang.reprint(text)));
  product.entries.push_back({entry_id(compilation.target),
                             compilation.target.is_nvidia() ? comments + image : image + comments});
  return product;
}

// Without clang the source goes unchecked, and the vendor tells what it can of the parameters.
Product opencl_for_vendor(const Compilation& compilation) {
  Product product;
  const std::string text = "#define KEEL_TARGET_OPENCL 1\n" + compilation.source.flattened();
  Strings options = compilation.source.options;
  // For a file that a macro names, and that could thus not be made a part of the text.
  for (const std::string& folder : compilation.source.folders) {
    if (compilation.source.fingerprint().empty()) options.push_back("-I" + real_path(folder));
  }
  std::string image = concat(codeobj::kOpenclMagic, base::join(options, " "), '\n');
  if (compilation.clang) {
    const std::string ir = Clang(compilation, product.log).to_ir(text, {"--target=spir64", "-O0"});
    image += codeobj::write_annotations(read_signatures(ir));
  }
  product.entries.push_back({entry_id(compilation.target), image + text});
  return product;
}

// The tree omits swizzles, which must thus be read from a text that has no macros left.
Parsed parse_with_clang(const Compilation& compilation, std::string& log) {
  // Only the macro is removed. `double` still parses, so a kernel that uses it does not stop the
  // others from compiling.
  const char* float64 = compilation.target.has_float64 ? "" : "#undef cl_khr_fp64\n";
  const std::string text =
      concat("#define KEEL_TARGET_VULKAN 1\n", float64, compilation.source.flattened());
  const Strings target = {"--target=spir64", "-Xclang",
                          "-cl-ext=-all,+cl_khr_fp64,+cl_khr_byte_addressable_store,"
                          "+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,"
                          "+cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics"};
  Parsed parsed{read_signatures(Clang(compilation, log).to_ir(text, target + Strings{"-O0"}))};
  std::string repeated;
  Clang clang(compilation, repeated);
  parsed.preprocessed = clang.front_end(text, target + Strings{"-E"});
  parsed.syntax_tree =
      clang.front_end(parsed.preprocessed,
                      target + Strings{"-cl-no-stdinc", "-D__opencl_c_named_address_space_builtins",
                                       "-w", "-fsyntax-only", "-Xclang",
                                       "-fdeclare-opencl-builtins", "-Xclang", "-ast-dump=json"});
  return parsed;
}

}  // namespace keel::compiler

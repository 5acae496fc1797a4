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

Strings common_options(const Job& job) {
  return {job.clang.require(), "-fno-color-diagnostics", "-fno-crash-diagnostics",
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
std::string code_object_version(const Job& job) {
  std::string version = job.target.name.find("generic") == std::string::npos ? "4" : "6";
  for (const std::string& option : job.source.options) {
    if (option.starts_with(kVersionOption)) version = option.substr(kVersionOption.size());
  }
  return version;
}

Strings gpu_options(const Job& job) {
  if (job.target.is_nvidia()) return nvidia_options(job.target.name);
  return {"--target=amdgcn-amd-amdhsa", "-mcpu=" + job.target.name};
}

Strings library_options(const Job& job) {
  if (!job.library) return {"-nogpulib"};
  if (!job.library.path.ends_with(".bc")) return {"--rocm-device-lib-path=" + job.library.path};
  return {"-nogpulib", "-Wno-linker-warnings", "-Xclang", "-mlink-builtin-bitcode",
          "-Xclang",   job.library.path};
}

class Clang {
 public:
  Clang(const Job& job, std::string& log) : job_(job), log_(log) {}

  // `options` come before the user's, which may thus override them.
  std::string front_end(const std::string& text, const Strings& options) {
    Strings command = common_options(job_) + Strings{"-x", "cl", "-cl-std=CL1.2"} + options;
    for (const std::string& folder : job_.source.folders) command.push_back("-I" + folder);
    for (const std::string& option : job_.source.options) {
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
    const Strings command = common_options(job_) + gpu_options(job_) +
                            Strings{"-nogpulib", "-O3", "-Wno-override-module",
                                    concat(kVersionOption, code_object_version(job_))} +
                            job_.source.options + Strings{"-x", "ir", input, "-o", output};
    try {
      return run(job_.target.is_nvidia() ? command + Strings{"-S"} : command, scratch, output,
                 log_);
    } catch (const base::Failure& failure) {
      std::string message = failure.what();
      if (message.find("\"ld.lld\" doesn't exist") != std::string::npos) {
        fail(KEEL_ERROR_UNAVAILABLE, "AMD targets need lld. Install that of the version of ",
             job_.clang.path, " (Debian: lld-19).");
      }
      if (job_.source.language == Language::kIr) replace_all(message, input, job_.source.name);
      fail(failure.status(), message);
    }
  }

  // Text or bitcode, as text in clang's own layout.
  std::string reprint(std::string_view ir) {
    std::string repeated;  // The back end has given the same warnings.
    return run(common_options(job_) + gpu_options(job_) +
                   Strings{"-nogpulib", "-fno-discard-value-names", "-S", "-emit-llvm", "-Xclang",
                           "-disable-llvm-passes", "-x", "ir", scratch.write("source.ll", ir), "-o",
                           output},
               scratch, output, repeated);
  }

  const Scratch scratch;
  const std::string output = scratch.path("output");

 private:
  const Job& job_;
  std::string& log_;
};

}  // namespace

Product opencl_with_clang(const Job& job) {
  Product product;
  Clang clang(job, product.log);
  const std::string text =
      concat("#define KEEL_TARGET_", job.target.is_nvidia() ? "CUDA" : "AMD",
             " 1\n#line 1 \"keel/builtins.cl\"\n", own_files().find("builtins.cl"),
             "#line 1 \"keel/mended_maths.cl\"\n", own_files().find("mended_maths.cl"),
             job.source.flattened());
  std::string ir = clang.to_ir(text, gpu_options(job) + library_options(job) +
                                         Strings{"-O3", "-Xclang", "-disable-llvm-passes"});
  if (const Strings missing = undefined_functions(ir); !missing.empty()) {
    fail(job.library ? KEEL_ERROR_COMPILE_FAILED : KEEL_ERROR_UNAVAILABLE, job.source.name,
         " calls what is not defined: ", base::join(missing),
         job.library ? "" : ". For OpenCL C's built-in functions, " + job.library.absence);
  }
  std::string image;
  if (job.target.is_nvidia()) {
    image = annotate_ptx(clang.back_end(adapt_to_cuda(ir)), read_signatures(ir));
  } else {
    // Clang stops OpenCL kernels at 256 work-items, where the hardware and the other targets go on.
    replace_all(ir, "flat-work-group-size\"=\"1,256\"", "flat-work-group-size\"=\"1,1024\"");
    // libclc links only into a module of clang's default version.
    constexpr std::string_view kFlag = "_code_object_version\", i32 ";
    if (const size_t flag = ir.find(kFlag); flag != std::string::npos)
      ir.replace(flag + kFlag.size(), 1, code_object_version(job));
    image = clang.back_end(ir) + codeobj::write_annotations(read_signatures(ir));
  }
  product.entries.push_back({entry_id(job.target), std::move(image)});
  return product;
}

Product ir_with_clang(const Job& job) {
  const std::string_view text = job.source.text;
  const char* const other = job.target.is_nvidia() ? "amdgcn-amd-" : "nvptx64-";
  if (text.find(text.starts_with("BC") ? other : concat("target triple = \"", other)) !=
      text.npos) {
    fail(KEEL_ERROR_WRONG_TARGET, job.source.name, " is LLVM IR for ",
         job.target.is_nvidia() ? "AMD" : "NVIDIA", " GPUs, and cannot be compiled for ",
         job.target.name);
  }
  Product product;
  Clang clang(job, product.log);
  const std::string image = clang.back_end(text);
  const std::string comments =
      codeobj::write_annotations(read_plain_signatures(clang.reprint(text)));
  product.entries.push_back(
      {entry_id(job.target), job.target.is_nvidia() ? comments + image : image + comments});
  return product;
}

// Without clang the source goes unchecked, and the vendor tells what it can of the parameters.
Product opencl_for_vendor(const Job& job) {
  Product product;
  const std::string text = "#define KEEL_TARGET_OPENCL 1\n" + job.source.flattened();
  Strings options = job.source.options;
  // For a file that a macro names, and that could thus not be made a part of the text.
  for (const std::string& folder : job.source.folders) {
    if (job.source.fingerprint().empty()) options.push_back("-I" + real_path(folder));
  }
  std::string image = concat(codeobj::kOpenclMagic, base::join(options, " "), '\n');
  if (job.clang) {
    const std::string ir = Clang(job, product.log).to_ir(text, {"--target=spir64", "-O0"});
    image += codeobj::write_annotations(read_signatures(ir));
  }
  product.entries.push_back({entry_id(job.target), image + text});
  return product;
}

// The tree omits swizzles, which must thus be read from a text that has no macros left.
Parsed parse_with_clang(const Job& job, std::string& log) {
  // The type stays known, so that a kernel which uses it does not stop the others from compiling.
  const char* float64 = job.target.has_float64 ? "" : "#undef cl_khr_fp64\n";
  const std::string text =
      concat("#define KEEL_TARGET_VULKAN 1\n", float64, job.source.flattened());
  const Strings target = {"--target=spir64", "-Xclang",
                          "-cl-ext=-all,+cl_khr_fp64,+cl_khr_byte_addressable_store,"
                          "+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,"
                          "+cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics"};
  Parsed parsed{read_signatures(Clang(job, log).to_ir(text, target + Strings{"-O0"}))};
  std::string repeated;
  Clang clang(job, repeated);
  parsed.preprocessed = clang.front_end(text, target + Strings{"-E"});
  parsed.syntax_tree =
      clang.front_end(parsed.preprocessed,
                      target + Strings{"-cl-no-stdinc", "-D__opencl_c_named_address_space_builtins",
                                       "-w", "-fsyntax-only", "-Xclang",
                                       "-fdeclare-opencl-builtins", "-Xclang", "-ast-dump=json"});
  return parsed;
}

}  // namespace keel::compiler

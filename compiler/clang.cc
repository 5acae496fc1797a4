#include "compiler/clang.h"

#include <algorithm>
#include <cstdlib>

#include "base/failure.h"
#include "compiler/dependencies.h"
#include "compiler/directive_writer.h"
#include "compiler/library.h"

namespace keel::compiler {
namespace {

using base::concat;
using base::fail;

constexpr std::string_view kVersionOption = "-mcode-object-version=";

// Clang's header defines these by the language's version or for SPIR, whatever the target has.
constexpr std::string_view kAssumedFeatures =
    "__IMAGE_SUPPORT__ __opencl_c_images __opencl_c_read_write_images __opencl_c_pipes "
    "__opencl_c_device_enqueue __opencl_c_work_group_collective_functions "
    "__opencl_c_atomic_scope_all_devices __opencl_c_program_scope_global_variables "
    "cl_khr_subgroup_ballot cl_khr_subgroup_non_uniform_vote cl_khr_subgroup_shuffle "
    "cl_khr_subgroup_shuffle_relative cl_khr_subgroup_extended_types cl_khr_subgroup_rotate "
    "cl_khr_subgroup_non_uniform_arithmetic cl_khr_subgroup_clustered_reduce "
    "cl_khr_extended_bit_ops cl_khr_integer_dot_product "
    "__opencl_c_integer_dot_product_input_4x8bit "
    "__opencl_c_integer_dot_product_input_4x8bit_packed cl_khr_kernel_clock "
    "__opencl_c_kernel_clock_scope_device __opencl_c_kernel_clock_scope_work_group "
    "__opencl_c_kernel_clock_scope_sub_group __opencl_c_ext_image_raw10_raw12 "
    "__opencl_c_ext_fp16_global_atomic_load_store __opencl_c_ext_fp16_local_atomic_load_store "
    "__opencl_c_ext_fp16_global_atomic_add __opencl_c_ext_fp16_local_atomic_add "
    "__opencl_c_ext_fp16_global_atomic_min_max __opencl_c_ext_fp16_local_atomic_min_max "
    "__opencl_c_ext_fp32_global_atomic_min_max __opencl_c_ext_fp32_local_atomic_min_max "
    "__opencl_c_ext_fp64_global_atomic_min_max __opencl_c_ext_fp64_local_atomic_min_max "
    "__opencl_c_ext_fp64_global_atomic_add __opencl_c_ext_fp64_local_atomic_add "
    "cl_khr_fp64 __opencl_c_fp64 ";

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

Strings target_options(const Target& target) {
  if (target.is_nvidia()) return nvidia_options(target.name);
  if (target.is_amd()) return {"--target=amdgcn-amd-amdhsa", "-mcpu=" + target.name};
  return {"--target=spir64"};
}

// To mark the end of a variable's life, clang sends each `break` and `continue` in its scope
// through one shared block. LLVM does not undo that for GPUs, and then cannot count or unroll the
// loop.
Strings ir_options(const std::string& output) {
  return {"-cl-kernel-arg-info",
          "-fno-discard-value-names",
          "-S",
          "-emit-llvm",
          "-Xclang",
          "-disable-llvm-passes",
          "-Xclang",
          "-disable-lifetime-markers",
          "-o",
          output};
}

}  // namespace

Clang::Clang(const Compilation& compilation, Product& product)
    : compilation_(compilation), product_(product) {}

Strings Clang::command() const {
  return Strings{compilation_.clang.require(), "-fno-color-diagnostics", "-fno-crash-diagnostics",
                 "-Wno-unused-command-line-argument"} +
         target_options(compilation_.target);
}

// Every ROCr since 4.1 loads version 4, but generic processors came with 6.
std::string Clang::code_object_version() const {
  std::string version = compilation_.target.name.find("generic") == std::string::npos ? "4" : "6";
  for (const std::string& option : compilation_.source.options) {
    if (option.starts_with(kVersionOption)) version = option.substr(kVersionOption.size());
  }
  return version;
}

// Clang declares a built-in if its feature's macro is defined. `double` parses on every target, so
// that a kernel which uses it does not stop the others from compiling.
Strings Clang::language_options() const {
  const int version = opencl_c_version(compilation_.source);
  Strings options = {"-x", "cl", "-cl-std=CL1.2", concat("-D__OPENCL_VERSION__=", version)};
  std::string extensions = compilation_.target.is_opencl() ? "-cl-ext=+all" : "-cl-ext=-all";
  extensions += ",+cl_khr_fp64,+__opencl_c_fp64,+cl_clang_storage_class_specifiers";
  if (!compilation_.target.is_vulkan())
    extensions += ",+__cl_clang_bitfields,+__cl_clang_function_pointers";
  for (const std::string& feature : opencl_features(compilation_.target, version)) {
    options.push_back(concat("-D", feature, "=1"));
    extensions += ",+" + feature;
  }
  return options + Strings{"-Xclang", extensions};
}

// They come after Keel's, and may thus override them.
Strings Clang::source_options() const {
  Strings options = compilation_.source.options;
  std::erase_if(options, [](const std::string& it) { return it.starts_with(kVersionOption); });
  return options;
}

// The source's own macros come last, so that the library does not see them.
std::string Clang::prelude(const std::string& library) const {
  const Target& target = compilation_.target;
  std::string text = concat("#line 1 \"keel/target.cl\"\n#define KEEL_TARGET_",
                            target.is_nvidia()   ? "CUDA"
                            : target.is_amd()    ? "AMD"
                            : target.is_vulkan() ? "VULKAN"
                                                 : "OPENCL",
                            " 1\n#undef __IMAGE_SUPPORT__\n");
  const Strings features = opencl_features(target, opencl_c_version(compilation_.source));
  for (std::string_view rest = target.is_opencl() ? "" : kAssumedFeatures; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(' '));
    rest.remove_prefix(name.size() + 1);
    if (std::ranges::count(features, name) == 0) text += concat("#undef ", name, '\n');
  }
  return concat(text, kAllowAnyExtension, library, line_directive(1, concat(kOptionsFile)),
                macro_directives(compilation_.source.macros));
}

// Clang reads the source's own file if it can, since includes are looked for beside that. Standard
// input counts as being in the current folder.
std::string Clang::front_end(const std::string& library, const Strings& options, std::string& log) {
  const Source& source = compilation_.source;
  scratch_.write(kDeviceHeader, own_files().find("kernel.h"));
  Strings words = command() + language_options() + options +
                  Strings{"-Wno-null-character", "-I" + scratch_.path(""), "-include",
                          scratch_.write("keel/prelude.cl", prelude(library))};
  for (const std::string& folder : std::span(source.folders).subspan(1))
    words.insert(words.end(), {"-iquote", folder});
  for (const std::string& folder : source.folders) words.push_back("-I" + folder);
  std::string input;
  std::string file = source.name.starts_with('-') || source.name.starts_with('@')
                         ? "./" + source.name
                         : source.name;
  const std::optional<std::string> stored = read_text(file);
  if (!stored || (*stored != source.text && *stored != source.text + '\n')) {
    input = scratch_.write("keel/source.cl", line_directive(1, source.name) + source.text);
    file = "-";
  }
  // Unless it is to optimise, clang leaves out the bodies of `inline` functions.
  return run(words + source_options() + Strings{"-O3", file}, scratch_, output_, log, input);
}

std::string Clang::check() {
  const std::string rule = scratch_.path("keel/rule");
  std::string ir =
      front_end(library_for({}, compilation_.target),
                ir_options(output_) + Strings{"-nogpulib", "-MD", "-MF", rule, "-MT", "output"},
                product_.log);
  if (const std::optional<std::string> text = read_file(rule); text && text->ends_with('\n'))
    product_.files_read = read_dependency_file(*text);
  return ir;
}

std::string Clang::link(const std::string& library) {
  const Tool& maths = compilation_.library;
  const Strings linking =
      !maths ? Strings{"-nogpulib"}
      : maths.path.ends_with(".bc")
          ? Strings{"-nogpulib", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", maths.path}
          // ROCm's library finds the hidden arguments by the version of the code object.
          : Strings{"--rocm-device-lib-path=" + maths.path,
                    concat(kVersionOption, code_object_version())};
  std::string repeated;
  try {
    return front_end(library, ir_options(output_) + linking + Strings{"-w"}, repeated);
  } catch (const base::Failure& failure) {
    // The library is too old for this clang, or too new.
    const std::string_view message = failure.what();
    if (message.find("cannot link module") == message.npos &&
        message.find("(Producer: 'LLVM") == message.npos)
      throw;
    fail(KEEL_ERROR_UNAVAILABLE, maths.path, " is for another version of clang than ",
         compilation_.clang.path,
         ". Install the library of that version, or set KEEL_CLANG to the clang that suits it.");
  }
}

std::string Clang::preprocess(const std::string& library) {
  std::string repeated;
  return front_end(library, {"-E", "-w", "-o", output_}, repeated);
}

// The header's text is in `preprocessed`, but not the macros by which it has built-ins declared.
std::string Clang::syntax_tree(const std::string& preprocessed) {
  Strings words =
      command() + language_options() +
      Strings{"-cl-no-stdinc", "-D__opencl_subgroup_builtins", "-w",      "-fsyntax-only",
              "-Xclang",       "-fdeclare-opencl-builtins",    "-Xclang", "-ast-dump=json"};
  if (opencl_c_version(compilation_.source) < 200)
    words.emplace_back("-D__opencl_c_named_address_space_builtins");
  for (const std::string& option : source_options()) {
    if (option.starts_with("-cl-") || option.starts_with("-f")) words.push_back(option);
  }
  std::string repeated;
  return run(words + Strings{scratch_.write("preprocessed.cl", preprocessed)}, scratch_, "",
             repeated);
}

std::string Clang::back_end(std::string_view ir) {
  const std::string input = scratch_.write("source.ll", ir);
  const Strings words = command() +
                        Strings{"-nogpulib", "-O3", "-Wno-override-module",
                                concat(kVersionOption, code_object_version())} +
                        compilation_.source.options + Strings{"-x", "ir", input, "-o", output_};
  try {
    return run(compilation_.target.is_nvidia() ? words + Strings{"-S"} : words, scratch_, output_,
               product_.log);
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

std::string Clang::reprint(std::string_view ir) {
  std::string repeated;  // The back end has given the same warnings.
  return run(command() + ir_options(output_) +
                 Strings{"-nogpulib", "-x", "ir", scratch_.write("source.ll", ir)},
             scratch_, output_, repeated);
}

}  // namespace keel::compiler

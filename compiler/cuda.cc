// The route from CUDA C++ to PTX and a cubin.
//
// NVRTC goes first, since it is quick and needs no host compiler. What it refuses goes to nvcc,
// which has the host's headers and leaves host code out. With no nvcc, NVRTC is tried once more,
// and takes host functions for device functions that nothing calls.
#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/failure.h"
#include "codeobj/annotations.h"
#include "codeobj/bytes.h"
#include "codeobj/loading.h"
#include "compiler/dependencies.h"
#include "compiler/nvcc.h"

namespace keel::compiler {
namespace {

using base::concat;

// The folders of such headers as cuda_fp16.h, for a tool in the toolkit's lib or bin.
Strings toolkit_folders(const Tool& tool) {
  const std::string root = folder_of(tool.path) + "/..";
  return {root + "/include", root + "/include/cccl"};
}

// Each name of a C header, under the file of Keel's that stands in for it.
void write_c_headers(const Scratch& scratch) {
  for (const auto& [file, names] :
       {std::pair("c_stdlib.cuh", "assert stdbool stddef stdio stdlib string time"),
        std::pair("c_stdint.cuh", "inttypes stdint"), std::pair("c_limits.cuh", "float limits"),
        std::pair("c_math.cuh", "math")}) {
    for (const std::string& name : base::split(names, ' ')) {
      scratch.write(concat("include/", name, ".h"), own_files().find(file));
      scratch.write(concat("include/c", name), own_files().find(file));
    }
  }
}

// NVRTC refuses these options of nvcc's, and has no need of them.
bool is_only_for_nvcc(std::string_view option) {
  return option == "-g" || (option.starts_with("-O") && option.size() == 3) ||
         option.ends_with("-extended-lambda") || option.ends_with("-expt-relaxed-constexpr");
}

// The symbol of a kernel in an anonymous namespace has a part that differs from one run of nvcc to
// the next. It is the namespace's name, after that name's length.
std::string without_random_part(std::string symbol) {
  const size_t name = symbol.find("_GLOBAL__N_");
  if (name == std::string::npos || name == 0) return symbol;
  const size_t digits = symbol.find_last_not_of("0123456789", name - 1) + 1;
  return symbol.erase(digits, name - digits + std::strtoul(&symbol[digits], nullptr, 10));
}

// The signatures come from another run of the compiler than the PTX does.
void take_symbols_of(std::string_view ptx, Signatures& kernels) {
  std::map<std::string, std::string> symbols;
  for (const codeobj::Kernel& kernel : codeobj::read_contents(codeobj::as_bytes(ptx)).kernels) {
    if (const std::string rest = without_random_part(kernel.name); rest != kernel.name)
      symbols[rest] = kernel.name;
  }
  for (codeobj::Kernel& kernel : kernels) {
    const std::string rest = without_random_part(kernel.name);
    if (rest != kernel.name && symbols.contains(rest)) kernel.name = symbols[rest];
  }
}

Product make_product(const Compilation& compilation, Compiled compiled, Signatures kernels) {
  if (compiled.ptx.empty())
    base::fail(KEEL_ERROR_COMPILE_FAILED, "with these options, the compiler gives no PTX");
  take_symbols_of(compiled.ptx, kernels);
  for (codeobj::Kernel& kernel : kernels) {
    for (codeobj::Parameter& parameter : kernel.parameters)
      parameter.takes_address_value = parameter.kind == KEEL_PARAMETER_BUFFER;
  }
  std::vector<codeobj::KernelAlias> aliases;
  for (const std::string& symbol : compiled.symbols) {
    aliases.push_back({symbol, compilation.source.kernels[aliases.size()]});
    // Aliases are found by the annotations that they follow.
    if (kernels.empty()) kernels.push_back({.name = symbol});
  }
  const std::string comments = codeobj::write_annotations(kernels) + write_aliases(aliases);
  Product product{{{entry_id(compilation.target), comments + compiled.ptx}},
                  std::move(compiled.log),
                  std::move(compiled.files_read)};
  // The cubin spares the driver its own compiler, and loads where the PTX is too new for it.
  if (!compiled.cubin.empty())
    product.entries.push_back({entry_id(compilation.target, "cubin"), compiled.cubin + comments});
  return product;
}

Product with_nvrtc(const Compilation& compilation, const Strings& more_options) {
  const Source& source = compilation.source;
  const Scratch scratch;
  write_c_headers(scratch);
  const Strings toolkit = toolkit_folders(compilation.nvrtc);
  Strings options = Strings{"-arch=" + compilation.target.name} + source.preprocessor_options();
  for (const std::string& folder : toolkit) options.push_back("-I" + folder);
  options = options + source.options + more_options + Strings{"-I" + scratch.path("include")};
  std::erase_if(options, is_only_for_nvcc);

  Compiled compiled = run_nvrtc(compilation, source.text, options);
  Signatures kernels = compile_signatures(compilation, source.text, options, compiled.log);
  compiled.files_read = files_within_reach(source, toolkit);
  Product product = make_product(compilation, std::move(compiled), std::move(kernels));
  product.system_folders = toolkit;
  return product;
}

Product with_nvcc(const Compilation& compilation) {
  const Strings options = Strings{"-arch=" + compilation.target.name} + compilation.source.options;
  Compiled compiled = run_nvcc(compilation, options);
  Signatures kernels =
      compile_signatures([&](const Strings& debug) { return run_nvcc(compilation, debug).ptx; },
                         options, compiled.log);
  Product product = make_product(compilation, std::move(compiled), std::move(kernels));
  // nvcc spells the toolkit's headers as below its own folder, by way of "..".
  product.system_folders = {folder_of(compilation.nvcc.path) + "/..", "/usr/include", "/usr/lib"};
  return product;
}

// Keeps the compiler's message, if it refuses the source.
std::optional<Product> attempt(const auto& compile, std::string& refusal) {
  try {
    return compile();
  } catch (const base::Failure& failure) {
    if (failure.status() != KEEL_ERROR_COMPILE_FAILED) throw;
    refusal = failure.what();
    refusal.erase(refusal.find_last_not_of('\n') + 1);
    return std::nullopt;
  }
}

}  // namespace

Product cuda_with_toolkit(const Compilation& compilation) {
  if (!compilation.nvrtc && compilation.nvcc) return with_nvcc(compilation);
  std::string first;
  std::string second;
  std::optional<Product> product = attempt([&] { return with_nvrtc(compilation, {}); }, first);
  if (!product) {
    product = attempt(
        [&] {
          return compilation.nvcc ? with_nvcc(compilation)
                                  : with_nvrtc(compilation, {"-default-device"});
        },
        second);
  }
  if (product) return std::move(*product);
  if (compilation.nvcc) base::fail(KEEL_ERROR_COMPILE_FAILED, second, "\n\nBefore that, ", first);
  base::fail(KEEL_ERROR_COMPILE_FAILED, second,
             "\n\nIf the source has host code or includes the host's headers, ",
             compilation.nvcc.absence);
}

}  // namespace keel::compiler

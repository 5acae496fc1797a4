// nvcc starts its parts through a shell, and does not quote what it passes on. So the user's macros
// and folders go to the host's preprocessor in a file, and any other option must be a plain word.
#include "compiler/nvcc.h"

#include "base/failure.h"
#include "codeobj/loading.h"
#include "compiler/dependencies.h"
#include "compiler/directive_writer.h"

namespace keel::compiler {
namespace {

using base::concat;

constexpr const char* kKernelsName = "--kernel";  // In place of a file's, in messages.

std::string response_file(const Strings& options) {
  std::string text;
  for (const std::string& option : options) {
    for (const char character : option) text += {'\\', character};
    text += '\n';
  }
  return text;
}

// A variable that points to a kernel instantiates it, and the PTX then shows the kernel's symbol.
std::string with_kernel_variables(const Source& source) {
  std::string text = concat(line_directive(1, source.name), source.text, "\n\n");
  for (size_t index = 0; index < source.kernels.size(); ++index) {
    text += concat(line_directive(1, kKernelsName), "__device__ auto* ", codeobj::kKernelVariable,
                   index, " = ", source.kernels[index], ";\n");
  }
  return text;
}

// Removes the variable, unless debug information refers to it.
std::string take_symbol(std::string& ptx, size_t index) {
  const std::string variable = concat(codeobj::kKernelVariable, index);
  const size_t found = ptx.find(variable + " = ");
  if (found == std::string::npos) return "";
  const size_t start = ptx.find("= ", found) + 2;
  const size_t end = ptx.find(';', start);
  std::string symbol = ptx.substr(start, end - start);
  const size_t line = ptx.rfind('\n', found);
  if (!has_word(std::string_view(ptx).substr(end), variable)) ptx.erase(line, end + 1 - line);
  return symbol;
}

}  // namespace

Compiled run_nvcc(const Compilation& compilation, const Strings& options) {
  const Source& source = compilation.source;
  for (const std::string& option : options) {
    if (!is_plain_word(option)) {
      base::fail(KEEL_ERROR_COMPILE_FAILED, "nvcc would hand the option ", option,
                 " to a shell. Use only letters, digits and ", kPlainPunctuation);
    }
  }
  const Scratch scratch(Scratch::kPlainPath);
  scratch.write(kDeviceHeader, own_files().find("kernel.h"));
  const std::string preprocessor = scratch.write(
      "options", response_file(source.preprocessor_options() + Strings{"-I" + scratch.path("")}));
  const std::string input = scratch.write_source("source.cu", with_kernel_variables(source));
  const std::string ptx = scratch.path("output.ptx");
  const std::string dependencies = scratch.path("dependencies");
  const Strings nvcc = Strings{compilation.nvcc.require()} + options;

  Compiled compiled;
  compiled.ptx = run(nvcc + Strings{"-Xcompiler", "@" + preprocessor, "-MD", "-MF", dependencies,
                                    "-ptx", input, "-o", ptx},
                     scratch, ptx, compiled.log);
  for (const std::string& name : source.kernels)
    compiled.add_symbol(name, take_symbol(compiled.ptx, compiled.symbols.size()));
  if (const std::optional<std::string> rule = read_file(dependencies)) {
    // nvcc also lists the names in #line marks.
    std::erase_if(
        compiled.files_read.emplace(read_dependency_file(*rule)), [&](const std::string& path) {
          return path == kKernelsName || (path == source.name && file_identity(path).empty());
        });
  }
  if (options[0].starts_with("-arch=sm_")) {
    const std::string cubin = scratch.path("output.cubin");
    compiled.cubin =
        run(nvcc + Strings{"-cubin", scratch.write("output.ptx", compiled.ptx), "-o", cubin},
            scratch, cubin, compiled.log);
  }
  return compiled;
}

}  // namespace keel::compiler

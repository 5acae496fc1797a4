#include "compiler/nvrtc.h"

#include <memory>

#include "base/failure.h"
#include "base/shared_library.h"
#include "compiler/ptx_debug_info.h"

namespace keel::compiler {
namespace {

// The few calls of nvrtc.h that are used. Zero is success.
struct Api {
  struct Program;
  using GetSize = int(Program*, size_t*);
  using Get = int(Program*, char*);

  explicit Api(const Tool& tool) {
    const base::SharedLibrary library(tool.require(), "Set KEEL_NVRTC to a working libnvrtc.");
    library.bind(create, "nvrtcCreateProgram");
    library.bind(destroy, "nvrtcDestroyProgram");
    library.bind(compile, "nvrtcCompileProgram");
    library.bind(error_text, "nvrtcGetErrorString");
    library.bind(log_size, "nvrtcGetProgramLogSize");
    library.bind(log, "nvrtcGetProgramLog");
    library.bind(ptx_size, "nvrtcGetPTXSize");
    library.bind(ptx, "nvrtcGetPTX");
    library.bind(cubin_size, "nvrtcGetCUBINSize");
    library.bind(cubin, "nvrtcGetCUBIN");
    library.bind(add_name, "nvrtcAddNameExpression");
    library.bind(symbol_of, "nvrtcGetLoweredName");
  }

  int (*create)(Program**, const char*, const char*, int, const char* const*, const char* const*);
  int (*destroy)(Program**);
  int (*compile)(Program*, int, const char* const*);
  const char* (*error_text)(int);
  int (*add_name)(Program*, const char*);
  int (*symbol_of)(Program*, const char*, const char**);
  GetSize *log_size, *ptx_size, *cubin_size;
  Get *log, *ptx, *cubin;
};

}  // namespace

void Compiled::add_symbol(const std::string& name, std::string_view symbol) {
  if (ptx.find(base::concat(".entry ", symbol, '(')) == std::string::npos)
    base::fail(KEEL_ERROR_COMPILE_FAILED, name, " is not a kernel");
  symbols.emplace_back(symbol);
}

Compiled run_nvrtc(const Compilation& compilation, const std::string& text,
                   const Strings& options) {
  const Api api(compilation.nvrtc);
  const char* header = own_files().find("kernel.h").data();
  const char* header_name = "keel/kernel.h";
  Api::Program* program = nullptr;
  int status =
      api.create(&program, text.c_str(), compilation.source.name.c_str(), 1, &header, &header_name);
  if (status != 0) base::fail(KEEL_ERROR_INTERNAL, "NVRTC failed: ", api.error_text(status));
  const std::unique_ptr<Api::Program*, int (*)(Api::Program**)> owner(&program, api.destroy);

  for (const std::string& name : compilation.source.kernels) api.add_name(program, name.c_str());
  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
  status = api.compile(program, static_cast<int>(words.size()), words.data());
  const auto fetch = [&](Api::GetSize* get_size, Api::Get* get) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    if (size > 0) get(program, bytes.data());
    return bytes;
  };
  const auto up_to_zero = [](const std::string& bytes) {
    return bytes.substr(0, bytes.find('\0'));
  };
  std::string log = up_to_zero(fetch(api.log_size, api.log));
  if (status != 0)
    base::fail(KEEL_ERROR_COMPILE_FAILED, "NVRTC failed (", api.error_text(status), "):\n", log);
  Compiled compiled{up_to_zero(fetch(api.ptx_size, api.ptx)), fetch(api.cubin_size, api.cubin),
                    std::move(log)};
  for (const std::string& name : compilation.source.kernels) {
    const char* symbol = "";
    api.symbol_of(program, name.c_str(), &symbol);
    compiled.add_symbol(name, symbol);
  }
  return compiled;
}

Signatures compile_signatures(const Compilation& compilation, const std::string& text,
                              Strings options, std::string& log) {
  return compile_signatures(
      [&](const Strings& debug) { return run_nvrtc(compilation, text, debug).ptx; },
      std::move(options), log);
}

Signatures compile_signatures(const std::function<std::string(const Strings&)>& compile,
                              Strings options, std::string& log) {
  replace_all(options[0], "-arch=sm_", "-arch=compute_");
  std::erase_if(options, [](std::string_view option) {
    return option == "-G" || option == "--device-debug" || option.starts_with("-dopt") ||
           option.starts_with("--dopt");
  });
  std::string cause;
  for (const Strings& debug : {Strings{"-G"}, Strings{"-G", "-dopt=on"}}) {
    try {
      return read_debug_signatures(compile(options + debug));
    } catch (const base::Failure& failure) {
      if (failure.status() != KEEL_ERROR_COMPILE_FAILED) throw;
      cause = failure.what();
    }
  }
  log +=
      base::concat("warning: the parameters' names and pointee types are not known, since with -G ",
                   cause, '\n');
  return {};
}

}  // namespace keel::compiler

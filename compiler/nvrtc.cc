// The routes through NVRTC, which is a library, and is opened when it is first needed.
#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/failure.h"
#include "base/shared_library.h"
#include "codeobj/annotations.h"
#include "compiler/cuda_dialect.h"
#include "compiler/ptx_debug_info.h"
#include "compiler/routes.h"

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
  }

  int (*create)(Program**, const char*, const char*, int, const char* const*, const char* const*);
  int (*destroy)(Program**);
  int (*compile)(Program*, int, const char* const*);
  const char* (*error_text)(int);
  GetSize *log_size, *ptx_size, *cubin_size;
  Get *log, *ptx, *cubin;
};

struct Compiled {
  std::string ptx;
  std::string cubin;  // Only for a real architecture.
  std::string log;
};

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
  return {up_to_zero(fetch(api.ptx_size, api.ptx)), fetch(api.cubin_size, api.cubin),
          std::move(log)};
}

// Compiles again, to PTX with debug information. Some code compiles only when it is optimised, so
// that is the second try. If both fail, the signatures stay as the PTX has them, and the log says
// so.
Signatures compile_signatures(const Compilation& compilation, const std::string& text,
                              Strings options, std::string& log) {
  replace_all(options[0], "-arch=sm_", "-arch=compute_");
  std::erase_if(options, [](std::string_view option) {
    return option == "-G" || option == "--device-debug" || option.starts_with("-dopt") ||
           option.starts_with("--dopt");
  });
  std::string cause;
  for (const Strings& debug : {Strings{"-G"}, Strings{"-G", "-dopt=on"}}) {
    try {
      return read_debug_signatures(run_nvrtc(compilation, text, options + debug).ptx);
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

// For such headers as cuda_fp16.h. They are left out of the cache's key, which has NVRTC itself.
Strings toolkit_includes(const Tool& nvrtc) {
  const std::string root = nvrtc.path.substr(0, nvrtc.path.rfind('/')) + "/..";
  return {"-I" + root + "/include", "-I" + root + "/include/cccl"};
}

}  // namespace

Product opencl_with_nvrtc(const Compilation& compilation) {
  // PTX for sm_90 also runs on later GPUs, which this NVRTC may not know.
  const int architecture = std::min(std::strtol(&compilation.target.name[3], nullptr, 10), 90L);
  Strings options = {base::concat("-arch=compute_", architecture), "-std=c++17", "-default-device"};
  for (const std::string& option : compilation.source.options) {
    if (option == "-cl-fast-relaxed-math") options.emplace_back("-use_fast_math");
    if (option == "-cl-denorms-are-zero") options.emplace_back("-ftz=true");
    // OpenCL's other options allow something, or are about warnings.
    if (!option.starts_with("-cl-") && !option.starts_with("-W")) options.push_back(option);
  }
  const std::string text = to_cuda_dialect(compilation.source.flattened());
  Compiled compiled = run_nvrtc(compilation, text, options);
  std::string ptx = annotate_marked_ptx(
      compiled.ptx, compile_signatures(compilation, text, options, compiled.log));
  return {{{entry_id(compilation.target), std::move(ptx)}}, std::move(compiled.log)};
}

// The cubin spares the driver its own compiler, and loads where the PTX is too new for it.
Product cuda_with_nvrtc(const Compilation& compilation) {
  const Strings options = Strings{"-arch=" + compilation.target.name} +
                          compilation.source.preprocessor_options() +
                          toolkit_includes(compilation.nvrtc) + compilation.source.options;
  Compiled compiled = run_nvrtc(compilation, compilation.source.text, options);
  if (compiled.ptx.empty())
    base::fail(KEEL_ERROR_COMPILE_FAILED, "with these options, NVRTC gives no PTX");
  Signatures kernels =
      compile_signatures(compilation, compilation.source.text, options, compiled.log);
  for (codeobj::Kernel& kernel : kernels) {
    for (codeobj::Parameter& parameter : kernel.parameters)
      parameter.takes_address_value = parameter.kind == KEEL_PARAMETER_BUFFER;
  }
  const std::string comments = codeobj::write_annotations(kernels);
  Product product{{{entry_id(compilation.target), comments + compiled.ptx}},
                  std::move(compiled.log)};
  if (!compiled.cubin.empty())
    product.entries.push_back({entry_id(compilation.target, "cubin"), compiled.cubin + comments});
  return product;
}

}  // namespace keel::compiler

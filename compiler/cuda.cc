// The route from CUDA C++ to PTX and a cubin.
#include "base/failure.h"
#include "codeobj/annotations.h"
#include "compiler/nvrtc.h"

namespace keel::compiler {
namespace {

// For such headers as cuda_fp16.h. They are left out of the cache's key, which has NVRTC itself.
Strings toolkit_includes(const Tool& nvrtc) {
  const std::string root = nvrtc.path.substr(0, nvrtc.path.rfind('/')) + "/..";
  return {"-I" + root + "/include", "-I" + root + "/include/cccl"};
}

}  // namespace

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

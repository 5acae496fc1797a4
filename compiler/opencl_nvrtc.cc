// The route from OpenCL C to PTX for hosts that have NVRTC and no clang.
#include <algorithm>
#include <cstdlib>

#include "base/failure.h"
#include "compiler/cuda_dialect.h"
#include "compiler/nvrtc.h"

namespace keel::compiler {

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

}  // namespace keel::compiler

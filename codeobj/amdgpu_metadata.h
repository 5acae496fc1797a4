// Reads the kernels' descriptions from the notes of an AMD code object.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::codeobj {

struct AmdgpuMetadata {
  std::string target;  // Such as "amdgcn-amd-amdhsa--gfx90a:xnack-". Shipped files may lack it.
  std::vector<Kernel> kernels;
};

// From code object v3 on.
AmdgpuMetadata read_msgpack_metadata(Bytes note);

// Code object v2. Gives only the kernels' names and parameters.
AmdgpuMetadata read_yaml_metadata(std::string_view note);

}  // namespace keel::codeobj

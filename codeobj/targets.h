// Which code runs on which device.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::codeobj {

// The processor that an AMD ELF header's machine number stands for, or "".
std::string_view amdgpu_processor(uint32_t machine);

// The target that ends an id such as "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", or "".
std::string target_in(std::string_view id);

struct Candidate {
  const Image* image;
  bool relocatable;
};

// See File::choose. With `by_group`, the largest of each group's best.
size_t choose_image(std::span<const Candidate> candidates, const Target& target, bool by_group);

}  // namespace keel::codeobj

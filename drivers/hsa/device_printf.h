// Formats what a kernel of HIP or Triton gave to printf. A kernel may have sent anything.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace keel::hsa {

// `words` holds the format and then the values. A number takes one word, and a string as many as it
// and its final zero need. A directive that is unknown, or has no value, is printed as it stands.
std::string format_printf(std::span<const uint64_t> words);

}  // namespace keel::hsa

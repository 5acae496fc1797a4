// Changes to a compiler's PTX that avoid bugs of NVIDIA's assembler.
#pragma once

#include <string>
#include <string_view>

namespace keel::compiler {

std::string avoid_assembler_bugs(std::string_view ptx);

}  // namespace keel::compiler

// AMD's processors, as far as compiling for them goes.
#pragma once

#include <string>

#include "base/failure.h"
#include "compiler/source.h"

namespace keel::compiler {

// Those that a bundle has by default.
Strings usual_amd_processors();

// If a compile for `target` failed since clang does not know its processor, this says which clang
// does. Otherwise it is empty.
std::string advise_newer_clang(const std::string& target, const base::Failure& failure);

}  // namespace keel::compiler

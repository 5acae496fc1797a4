// Makes the module that a descriptor asks for, and compiles it first if it is source code.
#pragma once

#include "runtime/code/module.h"

namespace keel::runtime {

// Both block.
Ref<Module> load_source(Device& device, const compiler::Source& source);
Ref<Module> load_module(Device& device, const keel_module_desc_t& desc);

}  // namespace keel::runtime

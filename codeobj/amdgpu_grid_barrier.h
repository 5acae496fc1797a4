// Finds the code that can reach the hardware's barrier for a whole grid.
//
// Up to gfx90a and gfx10, a grid meets at that barrier, and hangs there unless its launch is
// cooperative. The metadata does not show it, so this reads the machine code and follows its calls.
// LLVM forms the address of a function by adding a constant to the program counter, which gives the
// function itself or its entry in the global offset table. A call through a pointer may go to any
// function whose address is in data, or is formed by code that has more addresses than calls.
#pragma once

#include <set>

#include "codeobj/elf.h"

namespace keel::codeobj {

// Gives the addresses of those functions. Finds none in a file that is not linked yet.
std::set<uint64_t> functions_that_reach_grid_barrier(Elf& elf,
                                                     const std::vector<Elf::Symbol>& symbols);

}  // namespace keel::codeobj

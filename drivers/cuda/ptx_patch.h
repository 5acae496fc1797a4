// Adds a copy of each kernel to a PTX module, with a prologue for early launch and for guards. Even
// a few instructions slow down a large grid of short workgroups, so the original stays for those.
//
// Early launch is CUDA's programmatic dependent launch, from sm_90 on. The GPU sets a kernel up
// while the one before it still runs, which saves about a third of a microsecond. The prologue lets
// the next kernel be set up, and then waits until the one before has ended and its writes can be
// seen. Every thread waits, so a kernel cannot end before those that came before it.
//
// The hazard is that the kernel has begun, as CUDA sees it, while earlier ones still write. Any
// read that does not respect the wait could give an old value:
//
//  - The compiler may move a load through the read-only cache (`ld.global.nc`, `ldu`) above the
//    wait. In the copy these become ordinary loads. But those cannot be moved above a store or a
//    barrier either, which makes a loop several times slower. So a kernel in which such a load can
//    follow one keeps its loads, and does not start early. Nor does one that may call a function
//    with such a load. Both still let the next kernel start early.
//  - The caches for textures, surfaces and tensor maps are not known to be cleared by the wait. A
//    kernel that uses one is left alone.
//  - Neither is the cache for `.const` variables. A module that has any stops launching early once
//    the caller has asked for a variable, which is the only way to change one: see module.cc.
//  - A kernel that uses `griddepcontrol` has its own plan for what may overlap. It is left alone.
//  - PTX for targets before sm_70 may rely on the threads of a warp running in step, which the
//    newer target would not promise. It gets only the guard.
//
// A guard (see keel/driver.h) is a word that each thread reads after the wait, and returns at.
#pragma once

#include <map>
#include <string>

#include "codeobj/codeobj.h"

namespace keel::cuda {

// The parameter that a copy has after its own.
struct PrologueArguments {
  uint64_t guard = 0;  // An address, or 0.
  uint32_t own = 0;
  // Letting the next kernel be set up costs each workgroup time, so it only pays for small grids.
  uint32_t releases_next = 0;
};

// The name of a copy is that of its kernel and this.
inline constexpr std::string_view kCopySuffix = "$keel";

// What a copy does with its kernel's loads through the read-only cache.
enum class ReadOnlyLoads { kNone, kChanged, kKept };

struct PatchedPtx {
  std::string text;
  std::map<std::string, ReadOnlyLoads, std::less<>> kernels;  // Those that have a copy.
  bool launches_early = false;
  bool has_constants = false;
};

// `contents` is that of `ptx`. Without `early`, the prologue only has the guard. Lines keep their
// numbers.
PatchedPtx patch_ptx(std::string_view ptx, const codeobj::Contents& contents, bool early);

}  // namespace keel::cuda

// What the files that stand in for libhsakmt share. ROCr calls that library "the thunk".
#pragma once

#pragma GCC visibility push(default)
#if __has_include(<hsakmt/hsakmt.h>)
#include <hsakmt/hsakmt.h>
#else
#include <hsakmt.h>
#endif
#pragma GCC visibility pop

// For functions that Debian 12's header, which is older than ROCr 6, does not declare.
#define KEEL_THUNK_EXPORT extern "C" [[gnu::visibility("default")]]

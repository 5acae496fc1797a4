// Stands in for <assert.h>, <stdio.h>, <stdlib.h> and the like, which NVRTC lacks. It has their
// device functions built in.
#ifndef KEEL_C_STDLIB_CUH_
#define KEEL_C_STDLIB_CUH_

#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))

typedef unsigned int uint;
typedef unsigned short ushort;
typedef unsigned long ulong;

namespace std {
using ::abs, ::labs, ::llabs, ::clock, ::clock_t, ::free, ::malloc, ::memcpy, ::memset, ::printf,
    ::ptrdiff_t, ::size_t;
using nullptr_t = decltype(nullptr);
}  // namespace std

#endif  // KEEL_C_STDLIB_CUH_

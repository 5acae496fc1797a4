#include "tests/compile/embedded.h"

kernel void set(global uint* out) { *out = FROM_HEADER + FROM_OPTION; }

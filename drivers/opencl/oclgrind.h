// Oclgrind, a simulator that checks kernels, cannot take calls as freely as OpenCL allows. It has
// no locks, and each call writes to a thread_local object that is gone when exit handlers run.
#pragma once

#include "drivers/opencl/api.h"

namespace keel::opencl {

// From now on, the calls of this platform are made one at a time, each on a new thread.
void guard_oclgrind(cl_platform_id platform);

}  // namespace keel::opencl

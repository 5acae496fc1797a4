// libhsakmt's types. From ROCm 6, its headers have a folder of their own.
#pragma once

#if __has_include(<hsakmt/hsakmttypes.h>)
#include <hsakmt/hsakmttypes.h>
#else
#include <hsakmttypes.h>
#endif

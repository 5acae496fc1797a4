// A CPU device keeps a kernel's private memory on the stack of one of its threads. Nothing checks
// that it fits, and what does not fit overwrites other memory or ends the process.
#pragma once

#include <pthread.h>

#include <cstdint>

namespace keel::driver {

// How much a kernel may use, of a thread that was started with the default size. An eighth is left
// for the vendor's own frames and for the registers that its compiler spills.
inline uint64_t usable_stack_bytes() {
  pthread_attr_t defaults;
  size_t size = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &size);
  pthread_attr_destroy(&defaults);
  return size - size / 8;
}

}  // namespace keel::driver

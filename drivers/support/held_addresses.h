// Keeps a vendor's free from destroying another thread's memory.
//
// To free memory that the host can see, NVIDIA's OpenCL unmaps its addresses and then reserves them
// again with MAP_FIXED. Whatever another thread has mapped there in between, such as a heap of
// malloc's, is overwritten. So while Keel destroys something, that library's `munmap` only drops
// the pages. The addresses go back at the end, unless the library has mapped them again.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string_view>

namespace keel::driver {

// For the calling thread, and for as long as it exists.
class HeldAddresses {
 public:
  // Applies this to the loaded libraries whose file names start so.
  static void watch(std::string_view library);

  HeldAddresses();
  HeldAddresses(const HeldAddresses&) = delete;
  ~HeldAddresses();

 private:
  struct Range {
    void* start = nullptr;
    size_t size = 0;
  };

  static int unmap(void* start, size_t size);
  static void* map(void* start, size_t size, int access, int flags, int file, off_t offset);
  void release();

  HeldAddresses* const outer_;
  Range held_;  // The vendor's last, since it reserves a range again at once or not at all.
};

}  // namespace keel::driver

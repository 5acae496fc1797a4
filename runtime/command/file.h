// A caller's file, as one side of a copy.
//
// Keel works on a descriptor of its own, so that the caller can close theirs at once, and a later
// file with the same number is never touched. The copies that are queued for one file share that
// descriptor, since a model may have more tensors than a process can have descriptors.
#pragma once

#include <cstdint>
#include <memory>

namespace keel::runtime {

class File {
 public:
  // Refuses a file that cannot be used at any position and with any alignment.
  static std::shared_ptr<const File> share(int descriptor, bool for_writing);
  // Whether queued copies hold so many descriptors that the program may run short.
  static bool are_too_many_open();

  File(int own, int given) : own_(own), given_(given) {}
  File(const File&) = delete;
  ~File();

  // These block, and fail with the cause unless they move every byte.
  void read(uint64_t position, uint8_t* target, uint64_t size) const;
  void write(uint64_t position, const uint8_t* source, uint64_t size) const;

 private:
  [[noreturn]] void fail_to(const char* action, uint64_t position) const;

  const int own_;    // -1 if the caller's was not open. Reading and writing then fail.
  const int given_;  // For messages.
};

}  // namespace keel::runtime

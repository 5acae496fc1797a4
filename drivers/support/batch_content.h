// All that decides what some launches, copies and fills do, in a form that is quick to compare and
// can be kept after their kernels and memory have gone.
#pragma once

#include <vector>

#include "drivers/support/driver.h"

namespace keel::driver {

// Of the kinds of command, the kernels, and the sizes of grids and transfers.
uint64_t shape_hash(Commands commands);

class BatchContent {
 public:
  // Replaces what it held.
  void read(Commands commands);

  uint64_t hash() const { return hash_; }

  size_t size() const { return ends_.size(); }
  bool operator==(const BatchContent& other) const = default;
  // Both must have a command at `index`.
  bool has_same_command(size_t index, const BatchContent& other) const;

 private:
  std::span<const uint64_t> words_of(size_t index) const;
  void add(uint64_t word) { words_.push_back(word); }
  void add_bytes(const void* bytes, size_t size);
  void add_place(keel_driver_memory_t* memory, uint64_t offset);
  void add_launch(const keel_driver_launch_t& launch);

  uint64_t hash_ = 0;
  std::vector<uint64_t> words_;
  std::vector<size_t> ends_;  // Of each command's words.
};

}  // namespace keel::driver

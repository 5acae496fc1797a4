// Keeps compilers' products on disk. Any number of processes may share the folder, and whatever
// goes wrong with it only costs time.
#pragma once

#include "compiler/inputs.h"

namespace keel::compiler {

class Cache {
 public:
  // Refuses a bad KEEL_CACHE or KEEL_CACHE_MIB.
  Cache();

  bool is_on() const { return !folder_.empty(); }

  // `key` is all that the product depends on besides its inputs, of any length. Gives nothing if an
  // input has changed.
  std::optional<Product> find(std::string_view key) const;
  void store(std::string_view key, const std::vector<Input>& inputs, const Product& product) const;

 private:
  std::string path_of(std::string_view key) const;
  void count_usage(uint64_t added) const;
  // Removes the least recently used entries. Gives the KiB that are left.
  uint64_t evict() const;

  std::string folder_;  // Empty if there is no cache.
  uint64_t limit_;
};

}  // namespace keel::compiler

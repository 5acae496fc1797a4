// Keeps compilers' products on disk. Any number of processes may share the folder, and whatever
// goes wrong with it only costs time.
#pragma once

#include "compiler/routes.h"

namespace keel::compiler {

class Cache {
 public:
  // Refuses a bad KEEL_CACHE or KEEL_CACHE_MIB.
  Cache();

  // `key` is all that the product depends on, of any length.
  std::optional<Product> find(std::string_view key) const;
  void store(std::string_view key, const Product& product) const;

 private:
  std::string path_of(std::string_view key) const;
  void evict() const;

  std::string folder_;  // Empty if there is no cache.
  uint64_t limit_;
};

}  // namespace keel::compiler

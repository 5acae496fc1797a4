// A whole file for reading, by its path or from the caller's memory.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace keel::base {

// The caller's pointer and size as a span. Refuses an impossibly large size.
std::span<const uint8_t> given_bytes(const void* bytes, uint64_t size);

class MappedFile {
 public:
  // Maps a regular file, and reads anything else, such as a pipe, to its end. Fails as not found
  // or with an I/O error, naming the path.
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const uint8_t> bytes() const { return mapping_.empty() ? copy_ : mapping_; }

  // Gives back the memory of the pages read so far. bytes() stays valid, on every thread.
  void evict() const;

 private:
  std::span<const uint8_t> mapping_;
  std::vector<uint8_t> copy_;
};

}  // namespace keel::base

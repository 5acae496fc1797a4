// Decompression that trusts no stated size: memory grows only with what the data really gives.
#pragma once

#include <memory>
#include <vector>

#include "codeobj/codeobj.h"

namespace keel::codeobj {

enum class Compression { kNone, kLz4, kZlib, kZstd, kUnknown };

std::string_view compression_name(Compression compression);

// One LZ4 block, which must give exactly `size` bytes.
std::vector<uint8_t> decompress_lz4(Bytes packed, uint64_t size);

// Reads a zlib or zstd stream from front to back. Other data may follow it in `packed`.
class Decompressor {
 public:
  Decompressor(Compression compression, Bytes packed);
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor();

  // In the decompressed data.
  uint64_t position() const { return position_; }
  // Refuses an offset before position().
  std::vector<uint8_t> read(uint64_t offset, uint64_t size);
  // Checks that the stream ends after `size` bytes, and returns its compressed length.
  uint64_t finish(uint64_t size);

 private:
  struct Libraries;

  // Returns how much it wrote, which is less than all only at the stream's end.
  size_t pull(std::span<uint8_t> out);
  void fill(std::span<uint8_t> out);
  void skip_to(uint64_t offset);

  std::unique_ptr<Libraries> libraries_;
  Bytes packed_;
  uint64_t consumed_ = 0;
  uint64_t position_ = 0;
  bool ended_ = false;
};

}  // namespace keel::codeobj

#include "codeobj/compression.h"

#define ZLIB_CONST
#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "codeobj/bytes.h"

namespace keel::codeobj {

std::string_view compression_name(Compression compression) {
  constexpr std::array kNames = {"none", "lz4", "zlib", "zstd", "unknown"};
  return kNames.at(static_cast<size_t>(compression));
}

std::vector<uint8_t> decompress_lz4(Bytes packed, uint64_t size) {
  constexpr uint64_t kBestRatio = 255;
  check_limit(std::max<uint64_t>(size, packed.size()), limits::kImageBytes, "an image's size");
  if (size != 0 && size <= packed.size() * kBestRatio) {
    std::vector<uint8_t> result(size);
    const int written = LZ4_decompress_safe(
        reinterpret_cast<const char*>(packed.data()), reinterpret_cast<char*>(result.data()),
        static_cast<int>(packed.size()), static_cast<int>(size));
    if (written == static_cast<int>(size)) return result;
  }
  refuse("the LZ4 data is damaged: it does not give the stated ", size, " bytes");
}

// One of the two is in use.
struct Decompressor::Libraries {
  ~Libraries() {
    ZSTD_freeDCtx(zstd);
    inflateEnd(&zlib);
  }

  ZSTD_DCtx* zstd = nullptr;
  z_stream zlib{};
};

Decompressor::Decompressor(Compression compression, Bytes packed)
    : libraries_(std::make_unique<Libraries>()), packed_(packed) {
  if (compression == Compression::kZstd) {
    libraries_->zstd = ZSTD_createDCtx();
    if (!libraries_->zstd) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(libraries_->zstd, ZSTD_d_windowLogMax, limits::kZstdWindowLog);
  } else if (compression != Compression::kZlib) {
    refuse("the image is compressed or encrypted by an unknown method");
  } else if (inflateInit(&libraries_->zlib) != Z_OK) {
    throw std::bad_alloc();
  }
}

Decompressor::~Decompressor() = default;

size_t Decompressor::pull(std::span<uint8_t> out) {
  size_t written = 0;
  while (written < out.size() && !ended_) {
    const Bytes rest = packed_.subspan(consumed_);
    ZSTD_inBuffer input{rest.data(), rest.size(), 0};
    ZSTD_outBuffer output{out.data() + written, out.size() - written, 0};
    if (libraries_->zstd) {
      const size_t result = ZSTD_decompressStream(libraries_->zstd, &output, &input);
      if (ZSTD_isError(result)) refuse("the zstd data is damaged: ", ZSTD_getErrorName(result));
      ended_ = result == 0;
    } else {
      z_stream& stream = libraries_->zlib;
      stream.next_in = rest.data();
      stream.avail_in = std::min<size_t>(input.size, UINT32_MAX);
      stream.next_out = out.data() + written;
      stream.avail_out = std::min<size_t>(output.size, UINT32_MAX);
      const int result = inflate(&stream, Z_NO_FLUSH);
      if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
        refuse("the zlib data is damaged: ", stream.msg ? stream.msg : zError(result));
      }
      ended_ = result == Z_STREAM_END;
      input.pos = stream.next_in - rest.data();
      output.pos = stream.next_out - (out.data() + written);
    }
    if (!ended_ && input.pos == 0 && output.pos == 0) refuse("the compressed data is truncated");
    consumed_ += input.pos;
    written += output.pos;
  }
  position_ += written;
  return written;
}

void Decompressor::fill(std::span<uint8_t> out) {
  if (pull(out) != out.size()) {
    refuse("the compressed data ends after ", position_, " bytes, fewer than its header states");
  }
}

void Decompressor::skip_to(uint64_t offset) {
  if (offset < position_) refuse("parts of the compressed data overlap");
  std::vector<uint8_t> unwanted(std::min<uint64_t>(offset - position_, 1 << 17));
  while (position_ < offset) {
    fill(std::span(unwanted).first(std::min<uint64_t>(offset - position_, unwanted.size())));
  }
}

std::vector<uint8_t> Decompressor::read(uint64_t offset, uint64_t size) {
  // Code nearly always fits the first step, and zstd then needs no buffer of its own.
  constexpr uint64_t kUsualRatio = 64;
  check_limit(size, limits::kImageBytes, "an image's size");
  skip_to(offset);
  std::vector<uint8_t> result;
  while (result.size() < size) {
    const uint64_t done = result.size();
    const uint64_t step = std::max({done, kUsualRatio * packed_.size(), uint64_t{1} << 16});
    result.reserve(std::min(size, done + step));
    result.resize(std::min(size, done + step));
    fill(std::span(result).subspan(done));
  }
  return result;
}

uint64_t Decompressor::finish(uint64_t size) {
  skip_to(size);
  uint8_t extra = 0;
  if (pull({&extra, 1}) != 0) refuse("the compressed data is longer than its header states");
  return consumed_;
}

}  // namespace keel::codeobj

// The list of a file's images, and the readers of containers, which add to it.
#pragma once

#include <atomic>
#include <functional>

#include "codeobj/bytes.h"
#include "codeobj/compression.h"

namespace keel::codeobj {

inline constexpr std::string_view kFatbinMagic = "\x50\xed\x55\xba";
inline constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
inline constexpr std::string_view kCompressedBundleMagic = "CCOB";
inline constexpr std::string_view kOffloadBinaryMagic = "\x10\xff\x10\xad";
inline constexpr std::string_view kArchiveMagic = "!<arch>\n";
inline constexpr std::string_view kSpirvMagic = "\x03\x02\x23\x07";

// Where an image's bytes are.
struct Storage {
  Bytes bytes;
  Compression compression = Compression::kNone;
  std::optional<uint64_t> stream_offset;  // Where it is, if it shares a compressed stream.
  bool relocatable = false;
};

class Catalog {
 public:
  Catalog(uint64_t file_size, std::function<void()> evict);

  // Images that are added from now on belong to a new group, and lie in this section.
  void begin_group() { group_ = images_.empty() ? 0 : images_.back().group + 1; }
  void begin_section(std::string_view name) { section_ = name.substr(0, limits::kTargetBytes); }
  void add(Image image, Storage storage);
  // Adds an image that lies uncompressed in the file.
  void add_plain(Bytes image);
  // Drops all but the first `count` images.
  void truncate(size_t count);

  // Must be told of everything that may be decompressed, before it is.
  void expect_expansion(uint64_t size);
  // Must be told of the parts of the file that were read.
  void touched(uint64_t size) const;
  Budget& budget() { return budget_; }

  const std::vector<Image>& images() const { return images_; }
  const Storage& storage(size_t image) const { return storage_.at(image); }

 private:
  std::vector<Image> images_;
  std::vector<Storage> storage_;
  uint32_t group_ = 0;
  std::string section_;
  Budget budget_;
  uint64_t expansion_limit_;
  uint64_t expansion_ = 0;
  std::function<void()> evict_;
  mutable std::atomic<uint64_t> resident_ = 0;
};

// Whether an image is an ELF file that has yet to be linked.
bool is_relocatable(Bytes image);

// Each reads the container that `bytes` start with, and returns its length.
uint64_t read_fatbin(Bytes bytes, Catalog& catalog);
uint64_t read_bundle(Bytes bytes, Catalog& catalog);  // Any of Clang's containers.
uint64_t read_offload_binary(Bytes bytes, Catalog& catalog);

// `id` is the entry's name in the bundle, such as "hipv4-amdgcn-amd-amdhsa--gfx90a".
Image describe_bundle_entry(Bytes code, std::string_view id);

// Reads fatbins or bundles that follow each other, with zero bytes between them.
void read_containers(Bytes bytes, Catalog& catalog);

void read_host(Bytes bytes, Catalog& catalog);

}  // namespace keel::codeobj

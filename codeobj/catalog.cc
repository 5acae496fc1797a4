#include "codeobj/catalog.h"

#include <algorithm>

#include "codeobj/elf.h"
#include "codeobj/images.h"

namespace keel::codeobj {

Catalog::Catalog(uint64_t file_size, std::function<void()> evict)
    : budget_(file_size),
      expansion_limit_(limits::kExpansionFloor + limits::kExpansionFactor * file_size),
      evict_(std::move(evict)) {}

void Catalog::add(Image image, Storage storage) {
  check_limit(images_.size() + 1, limits::kImages, "the number of images");
  check_limit(image.size, limits::kImageBytes, "an image's size");
  image.compression = compression_name(storage.compression);
  image.section = section_;
  image.group = group_;
  // nvcc keeps the code that it compiled for a later device link here.
  storage.relocatable |= section_ == "__nv_relfatbin";
  images_.push_back(std::move(image));
  storage_.push_back(storage);
}

void Catalog::add_plain(Bytes image) {
  Image described = describe(image);
  described.size = image.size();
  begin_group();
  add(std::move(described), {.bytes = image, .relocatable = is_relocatable(image)});
}

void Catalog::truncate(size_t count) {
  images_.resize(count);
  storage_.resize(count);
}

void Catalog::expect_expansion(uint64_t size) {
  const uint64_t total = codeobj::add(expansion_, size);
  check_limit(total, expansion_limit_, "the decompressed size of the file");
  expansion_ = total;
}

void Catalog::touched(uint64_t size) const {
  constexpr uint64_t kFaultAround = 64 << 10;  // Linux maps this much around a page that is read.
  constexpr uint64_t kResidentLimit = 4 << 20;
  resident_ += std::max(size, kFaultAround);
  if (!evict_ || resident_ < kResidentLimit) return;
  resident_ = 0;
  evict_();
}

bool is_relocatable(Bytes image) {
  return as_text(image).starts_with(kElfMagic) && read_elf_header(image).e_type == ET_REL;
}

void read_containers(Bytes bytes, Catalog& catalog) {
  const std::string_view text = as_text(bytes);
  for (size_t offset = 0; (offset = text.find_first_not_of('\0', offset)) != text.npos;) {
    const Bytes rest = bytes.subspan(offset);
    const Format format = recognize(rest);
    if (format == Format::kFatbin) {
      offset += read_fatbin(rest, catalog);
    } else if (format == Format::kOffloadBundle) {
      offset += read_bundle(rest, catalog);
    } else {
      refuse("truncated or damaged: a fatbin or offload bundle should start at offset ", offset);
    }
  }
}

}  // namespace keel::codeobj

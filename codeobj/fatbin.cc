// NVIDIA's fatbins. The format has no specification: this follows what fatbinary writes and what
// cuobjdump prints for it.
#include "codeobj/catalog.h"

namespace keel::codeobj {
namespace {

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t entries_size;
};

struct FatbinEntry {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t payload_size;  // With padding.
  uint32_t compressed_size;
  uint32_t options_offset;
  uint16_t minor;
  uint16_t major;
  uint32_t architecture;
  uint32_t name_offset;
  uint32_t name_size;
  uint64_t flags;
  uint64_t obfuscation;
  uint64_t decompressed_size;
};
static_assert(sizeof(FatbinEntry) == 64);

enum : uint16_t { kPtx = 1, kCubin = 2, kLtoIr = 8 };

enum : uint64_t {
  kLz4 = 0x2000,
  kZstd = 0x8000,
  kOtherEncodings = 0x1000 | 0x4000 | 0x10000,  // The last is obfuscation.
  kArchitectureSpecific = 0x100000,
  kFamilySpecific = 0x200000,
};

Compression compression_of(const FatbinEntry& entry) {
  if (entry.flags & kOtherEncodings) return Compression::kUnknown;
  if (entry.flags & kZstd) return Compression::kZstd;
  return entry.flags & kLz4 ? Compression::kLz4 : Compression::kNone;
}

Image describe_entry(const FatbinEntry& entry) {
  const std::string_view suffix = entry.flags & kArchitectureSpecific ? "a"
                                  : entry.flags & kFamilySpecific     ? "f"
                                                                      : "";
  Image image{.target = base::concat("sm_", entry.architecture, suffix)};
  if (entry.kind == kPtx) {
    image.format = Format::kPtx;
    image.version = {entry.major, entry.minor};
  } else if (entry.kind == kCubin) {
    image.format = Format::kCubin;
    image.version = {entry.minor, 0};  // 1.8 stands for ELF ABI 8.
  } else if (entry.kind == kLtoIr) {
    image.format = Format::kIr;
  }
  return image;
}

}  // namespace

uint64_t read_fatbin(Bytes bytes, Catalog& catalog) {
  const auto header = load<FatbinHeader>(bytes, 0, "the fatbin header");
  if (header.version != 1) refuse("fatbin version ", header.version, " is not known");
  if (header.header_size < sizeof header) refuse("the fatbin header is damaged");
  const Bytes entries = slice(bytes, header.header_size, header.entries_size, "the fatbin");
  catalog.begin_group();
  catalog.touched(header.header_size);
  for (uint64_t offset = 0; offset < entries.size();) {
    const auto entry = load<FatbinEntry>(entries, offset, "a fatbin entry");
    if (entry.header_size < sizeof entry) refuse("a fatbin entry's header is damaged");
    catalog.budget().spend(sizeof entry);
    Storage storage{
        .bytes = slice(entries, offset + entry.header_size, entry.payload_size, "a fatbin's image"),
        .compression = compression_of(entry)};
    Image image = describe_entry(entry);
    image.size = entry.payload_size;
    if (storage.compression == Compression::kLz4 || storage.compression == Compression::kZstd) {
      storage.bytes = slice(storage.bytes, 0, entry.compressed_size, "a fatbin's compressed image");
      image.size = entry.decompressed_size;
      catalog.expect_expansion(image.size);
    }
    catalog.add(std::move(image), storage);
    catalog.touched(entry.header_size + entry.payload_size);
    offset += entry.header_size + entry.payload_size;
  }
  return header.header_size + entries.size();
}

}  // namespace keel::codeobj

// Clang's offload bundles, as its "Clang Offload Bundler" page describes them.
#include <algorithm>
#include <utility>

#include "codeobj/catalog.h"
#include "codeobj/images.h"
#include "codeobj/targets.h"

namespace keel::codeobj {
namespace {

// Gives a range of the uncompressed bundle, valid until the next call. Offsets never go back.
using Source = std::function<Bytes(uint64_t offset, uint64_t size)>;

struct BundleEntry {
  uint64_t offset;
  uint64_t size;
  std::string id;
};

// Returns the entries by offset, and sets `end` to where their table ends.
std::vector<BundleEntry> read_table(const Source& source, uint64_t& end) {
  constexpr uint64_t kIdBytes = 4096;
  const auto next = [&](uint64_t size) { return source(std::exchange(end, end + size), size); };
  end = 0;
  if (as_text(next(kBundleMagic.size())) != kBundleMagic) {
    refuse("the compressed data is not an offload bundle");
  }
  const auto count = load<uint64_t>(next(8), 0, "");
  check_limit(count, limits::kBundleEntries, "the number of entries in an offload bundle");
  std::vector<BundleEntry> entries;
  while (entries.size() < count) {
    const auto [offset, size, id_size] = load<std::array<uint64_t, 3>>(next(24), 0, "");
    check_limit(id_size, kIdBytes, "the length of an offload bundle's id");
    entries.push_back({offset, size, std::string(as_text(next(id_size)))});
  }
  std::ranges::sort(entries, {}, &BundleEntry::offset);
  return entries;
}

// `stream` is where a compressed bundle is kept. Returns the bundle's uncompressed length.
uint64_t read_entries(const Source& source, std::optional<Storage> stream, Catalog& catalog) {
  uint64_t end = 0;
  catalog.begin_group();
  for (const BundleEntry& entry : read_table(source, end)) {
    catalog.budget().spend(24 + entry.id.size());
    if (entry.size == 0) continue;
    if (entry.offset < end)
      refuse("the offload bundle's entry ", quote(entry.id), " overlaps another");
    const Bytes code = source(entry.offset, entry.size);
    end = entry.offset + entry.size;
    if (entry.id.starts_with("host-")) continue;
    Image image = describe_bundle_entry(code, entry.id);
    Storage storage = stream.value_or(Storage{.bytes = code});
    if (stream) storage.stream_offset = entry.offset;
    storage.relocatable = is_image(image.format) && is_relocatable(code);
    catalog.add(std::move(image), storage);
    catalog.touched(entry.size);
  }
  return end;
}

uint64_t read_compressed(Bytes bytes, Catalog& catalog) {
  constexpr std::string_view kWhat = "the compressed bundle's header";
  const auto [version, method] = load<std::array<uint16_t, 2>>(bytes, 4, kWhat);
  if (version < 1 || version > 3) refuse("compressed bundle version ", version, " is not known");
  if (method > 1) refuse("the bundle's compression method ", method, " is not known");
  // Version 2 adds the compressed size, and version 3 widens the sizes. A hash follows them.
  uint64_t offset = 8;
  const auto next_size = [&]() -> uint64_t {
    if (version == 3) return load<uint64_t>(bytes, std::exchange(offset, offset + 8), kWhat);
    return load<uint32_t>(bytes, std::exchange(offset, offset + 4), kWhat);
  };
  if (version >= 2) bytes = slice(bytes, 0, next_size(), "the compressed bundle");
  const uint64_t size = next_size();
  offset += slice(bytes, offset, 8, kWhat).size();
  catalog.expect_expansion(size);

  const Storage stream{.bytes = bytes.subspan(offset),
                       .compression = method == 0 ? Compression::kZlib : Compression::kZstd};
  Decompressor decompressor(stream.compression, stream.bytes);
  std::vector<uint8_t> held;
  const auto source = [&](uint64_t start, uint64_t length) -> Bytes {
    if (add(start, length) > size) refuse("an entry lies outside its compressed offload bundle");
    held = std::vector<uint8_t>();  // So that only one image is in memory.
    return held = decompressor.read(start, length);
  };
  read_entries(source, stream, catalog);
  const uint64_t compressed_size = decompressor.finish(size);
  return version >= 2 ? bytes.size() : offset + compressed_size;
}

}  // namespace

Image describe_bundle_entry(Bytes code, std::string_view id) {
  const std::string target = target_in(id);
  const Format format = recognize(code);
  if (!is_image(format)) {
    const bool bitcode = as_text(code).starts_with("BC\xc0\xde");
    return {.format = bitcode ? Format::kIr : Format::kUnknown,
            .target = target.empty() ? "unknown" : target,
            .size = code.size()};
  }
  Image image = describe(code);
  image.size = code.size();
  // SPIR-V of this flavour is only for AMD's own translator.
  if (target == "amdgcnspirv") image.target = target;
  return image;
}

uint64_t read_bundle(Bytes bytes, Catalog& catalog) {
  if (as_text(bytes).starts_with(kCompressedBundleMagic)) return read_compressed(bytes, catalog);
  if (as_text(bytes).starts_with(kOffloadBinaryMagic)) return read_offload_binary(bytes, catalog);
  const auto source = [&](uint64_t offset, uint64_t size) {
    return slice(bytes, offset, size, "the offload bundle");
  };
  return read_entries(source, std::nullopt, catalog);
}

}  // namespace keel::codeobj

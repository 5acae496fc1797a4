// What Clang's newer offload driver writes in place of a bundle, laid out as in LLVM's
// OffloadBinary.h. Offsets count from the header.
#include "codeobj/catalog.h"
#include "codeobj/images.h"

namespace keel::codeobj {
namespace {

struct OffloadHeader {
  uint32_t magic;
  uint32_t version;
  uint64_t size;
  uint64_t entries_offset;
  uint64_t entry_count;  // Version 1 has one entry, and its size here.
};

struct OffloadEntry {
  uint16_t image_kind;
  uint16_t offload_kind;
  uint32_t flags;
  uint64_t strings_offset;
  uint64_t string_count;
  uint64_t image_offset;
  uint64_t image_size;
};

// The value under the key "arch", or "".
std::string_view architecture(Bytes binary, uint32_t version, const OffloadEntry& entry,
                              Budget& budget) {
  const auto string = [&](uint64_t offset) {
    slice(binary, offset, 1, "an offload binary's string");
    const std::string_view text = as_text(binary).substr(offset, limits::kTargetBytes);
    return text.substr(0, text.find('\0'));
  };
  const uint64_t stride = version == 1 ? 16 : 24;  // Version 2 adds each value's size.
  const Bytes table = slice(binary, entry.strings_offset, multiply(entry.string_count, stride),
                            "an offload binary's table of strings");
  budget.spend(table.size());
  for (uint64_t offset = 0; offset < table.size(); offset += stride) {
    const auto [key, value] = load<std::array<uint64_t, 2>>(table, offset, "");
    if (string(key) == "arch") return string(value);
  }
  return "";
}

}  // namespace

uint64_t read_offload_binary(Bytes bytes, Catalog& catalog) {
  const auto header = load<OffloadHeader>(bytes, 0, "the offload binary's header");
  if (header.version < 1 || header.version > 2) {
    refuse("offload binary version ", header.version, " is not known");
  }
  if (header.size < sizeof header) refuse("the offload binary's header is damaged");
  const Bytes binary = slice(bytes, 0, header.size, "the offload binary");
  const uint64_t count = header.version == 1 ? 1 : header.entry_count;
  check_limit(count, limits::kBundleEntries, "the number of entries in an offload binary");
  catalog.begin_group();
  for (uint64_t index = 0; index < count; ++index) {
    const auto entry =
        load<OffloadEntry>(binary, add(header.entries_offset, index * sizeof(OffloadEntry)),
                           "an offload binary's entry");
    const Bytes code = slice(binary, entry.image_offset, entry.image_size, "an offload image");
    catalog.budget().spend(sizeof entry + code.size());
    if (code.empty()) continue;
    const std::string_view target = architecture(binary, header.version, entry, catalog.budget());
    catalog.add(describe_bundle_entry(code, base::concat('-', target)),
                {.bytes = code, .relocatable = is_image(recognize(code)) && is_relocatable(code)});
    catalog.touched(code.size());
  }
  return binary.size();
}

}  // namespace keel::codeobj

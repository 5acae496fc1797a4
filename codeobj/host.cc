// Finds GPU code in host objects, executables and libraries.
#include <algorithm>
#include <charconv>

#include "codeobj/catalog.h"
#include "codeobj/elf.h"
#include "codeobj/images.h"

namespace keel::codeobj {
namespace {

constexpr std::string_view kPtxMark = ".version";

bool is_text(uint8_t byte) {
  return (byte >= ' ' && byte <= '~') || (byte >= '\t' && byte <= '\r');
}

// Searches data for code that a program embeds by its own means, as with `xxd -i` or `.incbin`.
// A magic number may also be chance or a constant, so only what reads without fault is taken.
class Scanner {
 public:
  Scanner(Bytes data, Catalog& catalog) : data_(data), catalog_(catalog) {}

  void scan() {
    constexpr size_t kWindow = 1 << 20;
    catalog_.budget().spend(data_.size());
    for (size_t window = 0; window < data_.size(); window = std::max(window + kWindow, done_)) {
      for (const size_t offset : find_magics(window, kWindow)) {
        if (offset >= done_) examine(offset);
      }
      catalog_.touched(std::min(kWindow, data_.size() - window));
    }
  }

 private:
  std::vector<size_t> find_magics(size_t start, size_t size) const {
    std::vector<size_t> offsets;
    for (const std::string_view magic :
         {kElfMagic, kFatbinMagic, kBundleMagic, kCompressedBundleMagic, kOffloadBinaryMagic,
          kSpirvMagic, kPtxMark}) {
      const std::string_view window = as_text(data_).substr(start, size + magic.size() - 1);
      for (size_t at = 0; (at = window.find(magic, at)) != std::string_view::npos; ++at) {
        offsets.push_back(start + at);
      }
    }
    std::ranges::sort(offsets);
    return offsets;
  }

  void examine(size_t offset) {
    constexpr uint64_t kCostOfRefusal = 4096;
    const size_t count = catalog_.images().size();
    try {
      take(offset);
    } catch (const base::Failure&) {
      catalog_.truncate(count);
      // Also ends the search if it was the budget that ran out.
      catalog_.budget().spend(kCostOfRefusal);
    }
  }

  void take(size_t offset) {
    const Bytes rest = data_.subspan(offset);
    if (as_text(rest).starts_with(kPtxMark)) return take_ptx(offset);
    const Format format = recognize(rest);
    if (format == Format::kFatbin) {
      done_ = offset + read_fatbin(rest, catalog_);
    } else if (format == Format::kOffloadBundle) {
      done_ = offset + read_bundle(rest, catalog_);
    } else if (format == Format::kSpirv) {
      take_image(offset, spirv_extent(rest));
    } else if (is_image(format)) {
      take_image(offset, Elf(rest, &catalog_.budget()).extent());
    }
  }

  void take_ptx(size_t mark) {
    size_t end = mark;
    while (end < data_.size() && is_text(data_[end])) ++end;
    // The comments before the header belong to it, but text that merely lies before it does not.
    size_t start = mark;
    while (start > done_ && is_text(data_[start - 1])) --start;
    done_ = end;
    const Bytes whole = data_.subspan(start, end - start);
    if (!is_ptx(whole)) start = mark;
    const Bytes text = data_.subspan(start, end - start);
    // Compilers hold bare headers, from which they build their output.
    if (as_text(text).find(".entry") != std::string_view::npos) take_image(start, end - start);
  }

  void take_image(size_t offset, size_t size) {
    const Bytes image = data_.subspan(offset, size);
    catalog_.budget().spend(size);
    catalog_.touched(size);
    read_contents(image);
    catalog_.add_plain(image);
    done_ = offset + size;
  }

  Bytes data_;
  Catalog& catalog_;
  size_t done_ = 0;  // Everything before this is accounted for.
};

bool may_hold_code(const Elf::Section& section) {
  constexpr uint32_t kLlvmOffloading = 0x6fff4c0b;
  if (section.header.sh_type == kLlvmOffloading) return true;
  return section.header.sh_type == SHT_PROGBITS && !(section.header.sh_flags & SHF_EXECINSTR) &&
         !section.name.starts_with(".debug") && !section.name.starts_with(".eh_frame");
}

void read_object(Bytes bytes, Catalog& catalog) {
  const Elf elf(bytes, &catalog.budget());
  if (elf.sections().empty()) return Scanner(bytes, catalog).scan();
  for (const Elf::Section& section : elf.sections()) {
    const std::string_view name = section.name;
    catalog.begin_section(name);
    if (name == ".nv_fatbin" || name == "__nv_relfatbin" || name == ".hip_fatbin") {
      catalog.budget().spend(section.bytes.size());
      read_containers(section.bytes, catalog);
    } else if (name.starts_with(kBundleMagic)) {
      // Objects for a later device link keep each of a bundle's entries in a section.
      const std::string_view id = name.substr(kBundleMagic.size());
      if (id.starts_with("host-") || section.bytes.empty()) continue;
      catalog.budget().spend(section.bytes.size());
      catalog.begin_group();
      catalog.add(describe_bundle_entry(section.bytes, id),
                  {.bytes = section.bytes, .relocatable = true});
    } else if (may_hold_code(section)) {
      Scanner(section.bytes, catalog).scan();
    }
  }
}

void read_archive(Bytes bytes, Catalog& catalog) {
  constexpr uint64_t kHeaderSize = 60;
  for (uint64_t offset = kArchiveMagic.size(); offset < bytes.size();) {
    const auto header = as_text(slice(bytes, offset, kHeaderSize, "an archive member's header"));
    const std::string_view digits = header.substr(48, 10);
    uint64_t size = 0;
    if (!header.ends_with("`\n") ||
        std::from_chars(digits.begin(), digits.end(), size).ec != std::errc()) {
      refuse("the archive member at offset ", offset, " has a damaged header");
    }
    const Bytes member = slice(bytes, offset + kHeaderSize, size, "an archive member");
    const Format format = recognize(member);
    catalog.begin_section("");
    if (format == Format::kFatbin || format == Format::kOffloadBundle) {
      read_containers(member, catalog);
    } else if (is_image(format)) {
      catalog.add_plain(member);
    } else if (as_text(member).starts_with(kElfMagic)) {
      read_object(member, catalog);
    }
    catalog.touched(size);
    offset = align_up(offset + kHeaderSize + size, 2);
  }
}

}  // namespace

void read_host(Bytes bytes, Catalog& catalog) {
  if (as_text(bytes).starts_with(kArchiveMagic)) return read_archive(bytes, catalog);
  read_object(bytes, catalog);
}

}  // namespace keel::codeobj

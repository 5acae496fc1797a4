#include "drivers/hsa/processor.h"

#include <charconv>

namespace keel::hsa {

// The last two characters are the minor version and the stepping.
Processor::Processor(std::string_view target) : name(target.substr(0, target.find(':'))) {
  if (!name.starts_with("gfx") || name.size() < 6) return;
  const char* const minor_digit = &name[name.size() - 2];
  std::from_chars(&name[3], minor_digit, major);
  std::from_chars(minor_digit, minor_digit + 1, minor, 16);
}

std::optional<UnitResources> Processor::unit_resources() const {
  if (name == "gfx950") return UnitResources{512, 8, 800, 1280};
  // These keep vector and matrix registers in one file of twice the size.
  if (name == "gfx90a" || (major == 9 && minor == 4)) return UnitResources{512, 8, 800, 512};
  if (major == 9 && minor == 0) return UnitResources{256, 4, 800, 512};
  if (name == "gfx1100" || name == "gfx1101" || name == "gfx1151" || (major == 12 && minor == 0)) {
    return UnitResources{1536, 24, 0, 1024};
  }
  if (major == 10 && minor < 3) return UnitResources{1024, 8, 0, 512};
  if (major == 10 || (major == 11 && minor <= 5)) return UnitResources{1024, 16, 0, 1024};
  return std::nullopt;
}

}  // namespace keel::hsa

#include "base/text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace keel::base {

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char next : text)
    next == separator ? void(parts.emplace_back()) : parts.back().push_back(next);
  return parts;
}

std::vector<std::string> split_names(std::string_view list) {
  std::vector<std::string> names;
  for (std::string& name : split(list, ',')) {
    name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

std::string hex(uint64_t value) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
}

std::string byte_count(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  while (unit + 1 < kUnits.size() && bytes >> (10 * (unit + 1)) != 0) ++unit;
  const auto tenths =
      static_cast<uint64_t>(10.0 * bytes / (uint64_t{1} << (10 * unit)) + 0.5);  // NOLINT
  if (tenths % 10 == 0) return concat(tenths / 10, ' ', kUnits[unit]);
  return concat(tenths / 10, '.', tenths % 10, ' ', kUnits[unit]);
}

}  // namespace keel::base

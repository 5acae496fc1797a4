// Builds and splits text.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace keel::base {

inline void append(std::string& text, std::string_view part) { text += part; }
inline void append(std::string& text, char part) { text += part; }
void append(std::string& text, std::integral auto part) { text += std::to_string(part); }

// Joins strings and integers.
std::string concat(const auto&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

// Joins `project(item)` for each item.
std::string join(const auto& items, std::string_view separator, auto project) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    append(text, project(item));
    before = separator;
  }
  return text;
}

std::string join(const auto& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return item; });
}

// Keeps empty parts.
std::vector<std::string> split(std::string_view text, char separator);

// The names in a list with commas, each once and without the spaces round it.
std::vector<std::string> split_names(std::string_view list);

// "0x1f".
std::string hex(uint64_t value);

// "512 B", "1.5 MiB".
std::string byte_count(uint64_t bytes);

}  // namespace keel::base

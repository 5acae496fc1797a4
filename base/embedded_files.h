// Files that the `embedded_files` build rule put into the program.
#pragma once

#include <span>
#include <string_view>

namespace keel::base {

struct EmbeddedFile {
  std::string_view name;
  std::string_view bytes;  // 16-byte aligned, and followed by a zero byte.
};

struct EmbeddedFiles {
  // Empty if there is no such file.
  std::string_view find(std::string_view name) const {
    for (const EmbeddedFile& file : files) {
      if (file.name == name) return file.bytes;
    }
    return {};
  }

  std::span<const EmbeddedFile> files;
};

}  // namespace keel::base

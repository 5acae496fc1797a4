// The little of the file system that compiling needs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keel::compiler {

// Empty unless it is a regular file that can be read.
std::optional<std::string> read_file(const std::string& path);

// Writes all of `bytes`, and closes the descriptor. On failure, errno has the cause.
bool write_and_close(int descriptor, std::string_view bytes);

// With links resolved, or as it is if there is no such file.
std::string real_path(const std::string& path);

// Changes when a regular file is replaced or written to. "" for anything else.
std::string file_identity(const std::string& path);

// The paths of what a folder holds.
std::vector<std::string> list_folder(const std::string& folder);

// "." for a bare name.
std::string folder_of(const std::string& path);

// Whether `path` is spelled as one below any of the folders.
bool is_inside(std::string_view path, const std::vector<std::string>& folders);

}  // namespace keel::compiler

#include "tools/keel/inspect_extract.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "base/text.h"

namespace keel::tool {
namespace {

std::string_view suffix(std::string_view format) {
  if (format == "amdgpu") return "hsaco";
  if (format == "spirv") return "spv";
  if (format == "opencl-c") return "cl";
  return format == "unknown" ? "bin" : format;
}

bool holds(const std::string& path, std::string_view bytes) {
  if (!std::filesystem::is_regular_file(path)) return false;
  std::ifstream file(path, std::ios::binary);
  return std::equal(bytes.begin(), bytes.end(), std::istreambuf_iterator<char>(file), {});
}

}  // namespace

std::string extract_image(const std::string& folder, const std::string& source,
                          const ListedImage& listed, const keel_code_info_t& code) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw std::system_error(error, "cannot create the folder " + folder);
  std::string target = listed.info.target;
  std::ranges::replace(target, ':', '_');
  std::string path = std::filesystem::path(folder) /
                     base::concat(std::filesystem::path(source).filename().string(), '.',
                                  listed.index, '.', target, '.', suffix(listed.info.format));
  const std::string_view bytes(static_cast<const char*>(code.bytes), code.size);
  if (holds(path, bytes)) return path;

  std::FILE* file = std::fopen(path.c_str(), "wbx");
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot create " + path);
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (std::fclose(file) != 0 || !written) {
    const int cause = errno;
    std::remove(path.c_str());
    throw std::system_error(cause, std::generic_category(), "cannot write " + path);
  }
  return path;
}

}  // namespace keel::tool

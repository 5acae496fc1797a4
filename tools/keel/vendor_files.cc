#include "tools/keel/vendor_files.h"

#include <dlfcn.h>
#include <glob.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/settings.h"
#include "base/text.h"

namespace keel::tool {
namespace {

const char* variable_of(const std::string& driver) {
  if (driver == "opencl") return "OCL_ICD_VENDORS";
  // The Vulkan loader prefers the first name, which older ones do not know.
  return base::text_setting("VK_DRIVER_FILES") ? "VK_DRIVER_FILES" : "VK_ICD_FILENAMES";
}

std::vector<std::string> patterns_of(const std::string& driver) {
  const char* setting = base::text_setting(variable_of(driver));
  if (driver == "opencl")
    return {base::concat(setting ? setting : "/etc/OpenCL/vendors", "/*.icd")};
  if (driver != "vulkan") return {};
  return base::split(setting ? setting : "/etc/vulkan/icd.d/*.json:/usr/share/vulkan/icd.d/*.json",
                     ':');
}

// Empty if the file names none.
std::string library_of(const std::string& driver, const std::string& file) {
  std::ifstream stream(file);
  std::string library;
  if (driver == "opencl") {
    std::getline(stream, library);
    return library;
  }
  try {
    library = nlohmann::json::parse(stream).at("ICD").at("library_path");
  } catch (const std::exception&) {
    return "";
  }
  if (library.find('/') == std::string::npos) return library;
  return std::filesystem::path(file).parent_path() / library;
}

}  // namespace

std::vector<std::string> vendor_files(const std::string& driver) {
  std::vector<std::string> files;
  for (const std::string& pattern : patterns_of(driver)) {
    glob_t found{};
    glob(pattern.c_str(), GLOB_MARK, nullptr, &found);
    for (size_t index = 0; index < found.gl_pathc; ++index) {
      const std::string_view file = found.gl_pathv[index];
      if (!file.ends_with('/')) files.emplace_back(file);
    }
    globfree(&found);
  }
  return files;
}

std::string only_vendor(const std::string& driver, const std::string& file) {
  return base::concat(variable_of(driver), '=', file);
}

std::vector<std::string> vendors_that_do_not_load(const std::string& driver) {
  std::vector<std::string> sentences;
  for (const std::string& file : vendor_files(driver)) {
    const std::string library = library_of(driver, file);
    if (library.empty()) {
      sentences.push_back(file + " names no library: reinstall its driver, or remove the file");
    } else if (!dlopen(library.c_str(), RTLD_LAZY)) {
      const std::string cause = dlerror();
      // It is usual for the files of another architecture to lie beside ours.
      if (cause.find("wrong ELF class") != std::string::npos) continue;
      sentences.push_back(base::concat(file, " registers a library that does not load (", cause,
                                       "): reinstall its driver, or remove the file"));
    }
  }
  return sentences;
}

}  // namespace keel::tool

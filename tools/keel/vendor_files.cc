#include "tools/keel/vendor_files.h"

#include <dlfcn.h>

#include <algorithm>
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

// Files, and folders of them.
std::vector<std::string> places_of(const std::string& driver) {
  const char* setting = base::text_setting(variable_of(driver));
  if (driver == "vulkan")
    return base::split(setting ? setting : "/etc/vulkan/icd.d:/usr/share/vulkan/icd.d", ':');
  if (driver != "opencl") return {};
  // The setting may also name a library, or a file in the usual folder.
  const std::filesystem::path usual = "/etc/OpenCL/vendors";
  const std::string_view place = setting ? setting : usual.c_str();
  const bool bare = place.find('/') == std::string_view::npos;
  if (bare && place.ends_with(".icd") && std::ifstream(usual / place)) return {usual / place};
  if (!place.ends_with(".icd") && place.find(".so") != std::string_view::npos) return {};
  return {std::string(place)};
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
  for (const std::string& place : places_of(driver)) {
    std::error_code no_folder;
    for (const auto& entry : std::filesystem::directory_iterator(place, no_folder)) {
      if (entry.path().extension() == (driver == "opencl" ? ".icd" : ".json"))
        files.push_back(entry.path());
    }
    if (no_folder && !place.empty() && base::text_setting(variable_of(driver)))
      files.push_back(place);
  }
  std::ranges::sort(files);
  return files;
}

std::string only_vendor(const std::string& driver, const std::string& file) {
  return base::concat(variable_of(driver), '=', file);
}

std::vector<std::string> vendors_that_do_not_load(const std::string& driver) {
  std::vector<std::string> sentences;
  for (const std::string& file : vendor_files(driver)) {
    const std::string library = library_of(driver, file);
    if (!std::ifstream(file)) {
      sentences.push_back(base::concat("The loader is sent to ", file, ", which cannot be read"));
    } else if (library.empty()) {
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

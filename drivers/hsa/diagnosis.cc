#include "drivers/hsa/diagnosis.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

namespace keel::hsa {
namespace {

// The reason why the file cannot be opened as ROCr opens it, if there is one.
std::error_code try_open(const std::filesystem::path& file) {
  const int descriptor = open(file.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return {errno, std::generic_category()};
  close(descriptor);
  return {};
}

std::string explain_permission(const std::filesystem::path& file) {
  struct stat status{};
  stat(file.c_str(), &status);
  std::array<char, 16384> storage{};
  group entry{};
  group* found = nullptr;
  getgrgid_r(status.st_gid, &entry, storage.data(), storage.size(), &found);
  const std::string name = found ? found->gr_name : std::to_string(status.st_gid);
  return base::concat("this user has no permission to open ", file.native(), ". Join the group ",
                      name, " (sudo usermod -aG ", name,
                      " $USER) and log in again. In a container, pass --group-add ", status.st_gid,
                      ".");
}

}  // namespace

std::string explain_failed_start(hsa_status_t status, const std::filesystem::path& devices) {
  const std::filesystem::path kfd = devices / "kfd";
  const std::error_code error = try_open(kfd);
  if (error == std::errc::no_such_file_or_directory) {
    return kfd.native() +
           " does not exist, so there is no AMD GPU or the amdgpu kernel driver is not loaded. In "
           "a container, pass --device /dev/kfd --device /dev/dri.";
  }
  if (error == std::errc::permission_denied) return explain_permission(kfd);
  if (error) return base::concat(kfd.native(), " cannot be opened: ", error.message());
  return base::concat("ROCr did not start, although ", kfd.native(), " opens: ", describe(status),
                      ". Check that this ROCr supports the GPU and the kernel driver.");
}

std::string explain_missing_gpu(const std::filesystem::path& devices) {
  const std::string start = "ROCr started but found no GPU";
  if (const char* visible = std::getenv("ROCR_VISIBLE_DEVICES")) {
    return base::concat(start, ". ROCR_VISIBLE_DEVICES is \"", visible, "\", which may hide it.");
  }
  // ROCr passes over a GPU whose render node it cannot open.
  std::error_code ignored;
  for (const auto& node : std::filesystem::directory_iterator(devices / "dri", ignored)) {
    if (node.path().filename().native().starts_with("renderD") &&
        try_open(node.path()) == std::errc::permission_denied) {
      return base::concat(start, ": ", explain_permission(node.path()));
    }
  }
  return start + ". Check that this ROCr supports the GPU. In a container, pass --device /dev/dri.";
}

}  // namespace keel::hsa

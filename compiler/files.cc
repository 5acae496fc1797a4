#include "compiler/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <memory>

#include "base/descriptor.h"
#include "base/settings.h"

namespace keel::compiler {
namespace {

void remove_tree(const std::string& folder) {
  for (const std::string& path : list_folder(folder)) {
    if (unlink(path.c_str()) != 0 && errno == EISDIR) remove_tree(path);
  }
  rmdir(folder.c_str());
}

}  // namespace

std::optional<std::string> read_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  const std::unique_ptr<const int, void (*)(const int*)> closer(
      &descriptor, [](const int* opened) { close(*opened); });
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  std::string bytes(status.st_size, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = read(descriptor, &bytes[done], bytes.size() - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    if (count > 0) done += count;
  }
  return bytes;
}

bool write_and_close(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) break;
    if (count > 0) bytes.remove_prefix(count);
  }
  return close(descriptor) == 0 && bytes.empty();
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) ? resolved.data() : path;
}

std::string file_identity(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  return base::concat(real_path(path), ' ', status.st_size, ' ', status.st_mtim.tv_sec, '.',
                      status.st_mtim.tv_nsec, '\n');
}

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> paths;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") paths.push_back(base::concat(folder, '/', name));
  }
  return paths;
}

Scratch::Scratch() {
  for (const char* parent : {base::text_setting("TMPDIR"), "/tmp", "/dev/shm"}) {
    if (!parent) continue;
    folder_ = base::concat(parent, "/keel-XXXXXX");
    if (mkdtemp(folder_.data())) return;
  }
  base::fail(KEEL_ERROR_IO,
             "cannot create a temporary folder for the compiler: ", std::strerror(errno),
             ". Set TMPDIR to a folder that can be written to.");
}

Scratch::~Scratch() { remove_tree(folder_); }

std::string Scratch::path(std::string_view name) const { return base::concat(folder_, '/', name); }

std::string Scratch::write(std::string_view name, std::string_view bytes) const {
  if (const size_t slash = name.find('/'); slash != std::string_view::npos)
    mkdir(path(name.substr(0, slash)).c_str(), 0700);
  std::string file = path(name);
  const int descriptor = base::above_standard_streams(
      open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (descriptor < 0 || !write_and_close(descriptor, bytes))
    base::fail(KEEL_ERROR_IO, "cannot write ", file, ": ", std::strerror(errno));
  return file;
}

}  // namespace keel::compiler

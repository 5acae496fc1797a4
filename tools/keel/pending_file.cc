#include "tools/keel/pending_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

namespace keel::tool {

PendingFile::PendingFile(const std::string& path) : path_(path) {
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (!exists || access(path.c_str(), W_OK) == 0) {
    path_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
    temporary_ = std::filesystem::path(path_).replace_filename(".keel-XXXXXX");
    descriptor_ = mkostemp(temporary_.data(), O_CLOEXEC);
  }
  if (descriptor_ < 0) fail();
  const mode_t mask = umask(022);
  umask(mask);
  if (!temporary_.empty()) fchmod(descriptor_, exists ? existing.st_mode : 0666 & ~mask);
}

PendingFile::~PendingFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::fail() const {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path_);
}

void PendingFile::write(const void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t written =
        ::write(descriptor_, static_cast<const char*>(bytes) + done, size - done);
    if (written < 0 && errno != EINTR) fail();
    done += std::max<ssize_t>(written, 0);
  }
}

void PendingFile::commit() {
  if (!temporary_.empty() && rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  temporary_.clear();
}

}  // namespace keel::tool

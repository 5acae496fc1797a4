#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/failure.h"

namespace keel::base {
namespace {

// What cannot be mapped may have no end, like /dev/zero.
constexpr uint64_t kCopyLimit = uint64_t{1} << 30;

[[noreturn]] void fail_to_read(const std::string& path, int error) {
  fail(error == ENOENT || error == ENOTDIR ? KEEL_ERROR_NOT_FOUND : KEEL_ERROR_IO, "cannot read ",
       path, ": ", std::generic_category().message(error));
}

struct Descriptor {
  ~Descriptor() {
    if (number >= 0) close(number);
  }

  int number;
};

std::vector<uint8_t> read_all(int descriptor, const std::string& path) {
  std::vector<uint8_t> bytes;
  std::array<uint8_t, 16384> block;
  while (const ssize_t count = read(descriptor, block.data(), block.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(path, errno);
    if (bytes.size() + count > kCopyLimit) {
      fail(KEEL_ERROR_IO, "cannot read ", path, ": the limit for a stream is ",
           byte_count(kCopyLimit), "; save it to a file");
    }
    bytes.insert(bytes.end(), block.begin(), block.begin() + count);
  }
  return bytes;
}

}  // namespace

std::span<const uint8_t> given_bytes(const void* bytes, uint64_t size) {
  constexpr uint64_t kAddressSpace = uint64_t{1} << 47;
  if (size >= kAddressSpace)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a size of ", size, " is larger than any memory");
  return {static_cast<const uint8_t*>(bytes), size};
}

MappedFile::MappedFile(const std::string& path) {
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail_to_read(path, errno);
  if (S_ISDIR(status.st_mode)) fail_to_read(path, EISDIR);
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number, 0);
    if (start != MAP_FAILED) {
      mapping_ = {static_cast<const uint8_t*>(start), static_cast<size_t>(status.st_size)};
      return;
    }
  }
  copy_ = read_all(file.number, path);
}

MappedFile::~MappedFile() {
  if (!mapping_.empty()) munmap(const_cast<uint8_t*>(mapping_.data()), mapping_.size());
}

void MappedFile::evict() const {
  if (mapping_.empty()) return;
  madvise(const_cast<uint8_t*>(mapping_.data()), mapping_.size(), MADV_DONTNEED);
}

}  // namespace keel::base

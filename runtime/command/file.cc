#include "runtime/command/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <system_error>
#include <tuple>

#include "runtime/object/base_names.h"
#include "runtime/object/lock_order.h"

namespace keel::runtime {
namespace {

struct OpenFiles {
  // The caller's descriptor, its flags, and the file's device and inode.
  using Key = std::tuple<int, int, dev_t, ino_t>;

  void forget_closed() {
    std::erase_if(files, [](const auto& entry) { return entry.second.expired(); });
  }

  Mutex<kOpenFilesLock> mutex;  // Guards the map.
  std::map<Key, std::weak_ptr<const File>> files;
};

std::string cause() { return std::generic_category().message(errno); }

}  // namespace

std::shared_ptr<const File> File::share(int descriptor, bool for_writing) {
  struct stat status{};
  const int flags = fcntl(descriptor, F_GETFL);
  if (flags < 0 || fstat(descriptor, &status) != 0) return std::make_shared<File>(-1, descriptor);
  const auto refuse = [&](const char* why) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "descriptor ", descriptor, why);
  };
  if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
    refuse(" is a pipe or a socket, which has no positions");
  if (flags & O_DIRECT) refuse(" was opened with O_DIRECT, which takes only aligned ranges");
  if (for_writing && (flags & O_APPEND))
    refuse(" was opened to append, so it cannot be written at a position");

  OpenFiles& open = base::PerProcess<OpenFiles>::get();
  const std::lock_guard lock(open.mutex);
  const OpenFiles::Key key{descriptor, flags, status.st_dev, status.st_ino};
  if (const auto known = open.files.find(key); known != open.files.end()) {
    if (std::shared_ptr<const File> file = known->second.lock()) return file;
  }
  open.forget_closed();
  const int own = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (own < 0) fail(KEEL_ERROR_IO, "cannot duplicate descriptor ", descriptor, ": ", cause());
  auto file = std::make_shared<const File>(own, descriptor);
  open.files[key] = file;
  return file;
}

bool File::are_too_many_open() {
  constexpr size_t kMost = 128;  // An eighth of what Linux usually allows a process.
  OpenFiles& open = base::PerProcess<OpenFiles>::get();
  const std::lock_guard lock(open.mutex);
  if (open.files.size() > kMost) open.forget_closed();
  return open.files.size() > kMost;
}

File::~File() {
  if (own_ >= 0) close(own_);
}

void File::fail_to(const char* action, uint64_t position) const {
  fail(KEEL_ERROR_IO, "cannot ", action, " descriptor ", given_, " at byte ", position, ": ",
       cause());
}

void File::read(uint64_t position, uint8_t* target, uint64_t size) const {
  for (uint64_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(own_, target + done, size - done, position + done));
    if (count < 0) fail_to("read", position + done);
    if (count == 0) {
      struct stat status{};
      fstat(own_, &status);
      fail(KEEL_ERROR_IO, "the file of descriptor ", given_, " is too short for the copy: it has ",
           status.st_size, " bytes");
    }
    done += count;
  }
}

void File::write(uint64_t position, const uint8_t* source, uint64_t size) const {
  for (uint64_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(own_, source + done, size - done, position + done));
    if (count <= 0) fail_to("write", position + done);
    done += count;
  }
}

}  // namespace keel::runtime

#include "drivers/vulkan/forked_exit.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <string_view>

namespace keel::vulkan {
namespace {

pid_t guarded_process = 0;
const char* guarded_files = nullptr;
std::atomic<bool> ends_early{false};

// The numbers stay taken, so that the vendor cannot close or use another file under one of them.
bool give_up_descriptors(std::string_view prefix) {
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  DIR* const folder = nothing < 0 ? nullptr : opendir("/proc/self/fd");
  if (!folder) return false;
  bool all = true;
  while (const dirent* entry = readdir(folder)) {
    std::array<char, 1024> path{};
    if (readlinkat(dirfd(folder), entry->d_name, path.data(), path.size() - 1) > 0 &&
        std::string_view(path.data()).starts_with(prefix))
      all &= dup2(nothing, static_cast<int>(std::strtol(entry->d_name, nullptr, 10))) >= 0;
  }
  closedir(folder);
  close(nothing);
  return all;
}

void before_vendor_exit(int status, void* /*unused*/) {
  if (getpid() == guarded_process) return;
  if (!ends_early && give_up_descriptors(guarded_files)) return;
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

void guard_parent_from_exit(const char* device_files) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (guarded_files) return;
  if (on_exit(before_vendor_exit, nullptr) != 0) throw std::bad_alloc();
  guarded_process = getpid();
  guarded_files = device_files;
}

void end_children_before_vendor_exit() { ends_early = true; }

}  // namespace keel::vulkan

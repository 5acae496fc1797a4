#include "tools/keel/pending_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>
#include <tuple>

#include "tools/keel/command.h"
#include "tools/keel/output.h"

namespace keel::tool {
namespace {

namespace fs = std::filesystem;

// A signal handler walks this list on any thread, so its entries are never freed.
struct Temporary {
  const std::string path;
  const Temporary* const next;
};
std::atomic<const Temporary*> temporaries;

void remove_temporaries_and_end(int signal) {
  for (const Temporary* one = temporaries; one; one = one->next) unlink(one->path.c_str());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void remove_when_interrupted(const std::string& path) {
  temporaries = new Temporary{path, temporaries};
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM}) {
    if (std::signal(signal, remove_temporaries_and_end) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

// The file that opening `name` would create or overwrite, even through a link that leads nowhere
// yet. Empty for what has to be written in place: a pipe, a device, or a descriptor in /dev/fd.
std::string resolve(const std::string& name, std::error_code& error) {
  const fs::file_status status = fs::status(name, error);
  if (!fs::status_known(status)) return "";
  if (fs::is_directory(status)) error = std::make_error_code(std::errc::is_a_directory);
  if (fs::exists(status) && !fs::is_regular_file(status)) return "";
  for (fs::path path = fs::path(".") / name;;) {
    const fs::path folder = fs::canonical(path.parent_path(), error);
    if (error || folder.string().starts_with("/proc/")) return "";
    std::error_code no_link;
    const fs::path target = fs::read_symlink(path, no_link);
    if (no_link) return folder / path.filename();
    path = folder / target;
  }
}

std::string resolve_output(const std::string& name) {
  if (name == "-" || name == "/dev/stdout" || name == "/dev/fd/1" || is_report_file(name))
    throw UsageError("cannot write " + name + ": standard output is for the report. Name a file");
  std::error_code error;
  std::string path = resolve(name, error);
  if (error) throw std::system_error(error, "cannot write " + name);
  return path;
}

void inherit_permissions(int descriptor, const std::string& path) {
  const mode_t mask = umask(022);
  umask(mask);
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  // Only root may give a file away, but its group may be one of ours.
  if (exists && fchown(descriptor, existing.st_uid, existing.st_gid) != 0)
    std::ignore = fchown(descriptor, -1, existing.st_gid);
  fchmod(descriptor, exists ? existing.st_mode & 0777 : 0666 & ~mask);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

bool exchange(const std::string& first, const std::string& second) {
  return renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
}

}  // namespace

PendingFile::PendingFile(const std::string& path) : name_(path), path_(resolve_output(path)) {
  if (access(name_.c_str(), W_OK) != 0 && (errno != ENOENT || path_.empty())) fail();
  if (path_.empty()) return;
  close(create_temporary());
  remove_temporary();
}

PendingFile::~PendingFile() { remove_temporary(); }

bool PendingFile::replaces(const std::string& path) const {
  std::error_code ignored;
  return !path_.empty() && path_ == resolve(path, ignored);
}

void PendingFile::fail() const {
  throw std::system_error(errno, std::generic_category(), "cannot write " + name_);
}

int PendingFile::create_temporary() {
  std::string path = fs::path(path_).replace_filename(".keel-XXXXXX");
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + name_ + ": cannot create a file in its folder");
  }
  temporary_ = path;
  return descriptor;
}

void PendingFile::remove_temporary() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
  temporary_.clear();
}

void PendingFile::write(std::initializer_list<std::string_view> parts,
                        const std::function<void(int)>& add_more) {
  const bool in_place = path_.empty();
  const int descriptor =
      in_place ? open(name_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC) : create_temporary();
  if (descriptor < 0) fail();
  if (!in_place) {
    remove_when_interrupted(temporary_);
    inherit_permissions(descriptor, path_);
  }
  const std::shared_ptr<void> closer(nullptr, [=](void*) { close(descriptor); });
  if (!std::ranges::all_of(parts, [&](auto part) { return write_all(descriptor, part); })) fail();
  try {
    if (add_more) add_more(descriptor);
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot write " + name_ + ": " + error.what());
  }
  // A network file system may say that it is full only when asked to synchronise.
  if (fdatasync(descriptor) != 0 && errno != EINVAL) fail();
}

void PendingFile::move_into_place() {
  if (path_.empty()) return;
  std::error_code ignored;
  const fs::file_status old = fs::symlink_status(path_, ignored);
  if (fs::is_regular_file(old) && exchange(temporary_, path_)) {
    state_ = State::kExchanged;
    return;
  }
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  temporary_.clear();
  state_ = fs::exists(old) ? State::kFinal : State::kCreated;
}

void PendingFile::move_back() {
  if (state_ == State::kExchanged) exchange(temporary_, path_);
  if (state_ == State::kCreated) unlink(path_.c_str());
}

void PendingFile::commit(std::span<PendingFile* const> files) {
  try {
    for (PendingFile* file : files) file->move_into_place();
  } catch (...) {
    for (PendingFile* file : files) file->move_back();
    throw;
  }
  for (PendingFile* file : files) file->remove_temporary();
}

}  // namespace keel::tool

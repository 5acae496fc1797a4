#include "compiler/scratch.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <random>
#include <utility>

#include "base/descriptor.h"
#include "base/settings.h"
#include "compiler/files.h"
#include "compiler/source.h"

namespace keel::compiler {
namespace {

constexpr std::string_view kPrefix = "/keel-scratch-";

void remove_tree(const std::string& folder) {
  for (const std::string& path : list_folder(folder)) {
    if (unlink(path.c_str()) != 0 && errno == EISDIR) remove_tree(path);
  }
  rmdir(folder.c_str());
}

}  // namespace

Scratch::Scratch(Path kind) {
  std::random_device random;
  int error = 0;
  for (const char* parent : {base::text_setting("TMPDIR"), "/tmp", "/dev/shm"}) {
    if (!parent) continue;
    const std::string place = real_path(parent);
    if (kind == kPlainPath && (!is_plain_word(place) || place.find(',') != place.npos)) continue;
    // The janitor comes first, so that the folder is never without one.
    folder_ = base::concat(place, kPrefix, random(), '-', random());
    start_janitor();
    if (mkdir(folder_.c_str(), 0700) == 0) return;
    error = errno;
    dismiss_janitor();
  }
  base::fail(KEEL_ERROR_IO,
             "cannot create a temporary folder for the compiler: ", std::strerror(error),
             ". Set TMPDIR to a folder that can be written to.");
}

Scratch::~Scratch() {
  remove_tree(folder_);
  dismiss_janitor();
}

// A system with no shell does without.
void Scratch::start_janitor() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  lifeline_ = base::above_standard_streams(ends[0]);
  const int far_end = base::above_standard_streams(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, far_end, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::array<const char*, 6> command = {
      "sh", "-c", R"(trap "" HUP INT TERM; read -r word || command -p rm -rf -- "$1")",
      "keel-janitor", folder_.c_str()};
  std::array<char*, 1> environment{};
  if (far_end < 0 || lifeline_ < 0 ||
      posix_spawn(&janitor_, "/bin/sh", &files, &attributes, const_cast<char**>(command.data()),
                  environment.data()) != 0) {
    janitor_ = 0;
    dismiss_janitor();
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (far_end >= 0) close(far_end);
}

void Scratch::dismiss_janitor() {
  if (lifeline_ < 0) return;
  send(lifeline_, "\n", 1, MSG_NOSIGNAL);
  close(std::exchange(lifeline_, -1));
  while (janitor_ != 0 && waitpid(janitor_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool Scratch::held(const std::string& path) {
  const size_t start = path.rfind(kPrefix);
  return start != std::string::npos &&
         access(path.substr(0, path.find('/', start + 1)).c_str(), F_OK) != 0;
}

std::string Scratch::path(std::string_view name) const { return base::concat(folder_, '/', name); }

std::string Scratch::write(std::string_view name, std::string_view bytes) const {
  for (size_t slash = 0; (slash = name.find('/', slash + 1)) != std::string_view::npos;)
    mkdir(path(name.substr(0, slash)).c_str(), 0700);
  std::string file = path(name);
  const int descriptor = base::above_standard_streams(
      open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (descriptor < 0 || !write_and_close(descriptor, bytes)) {
    base::fail(KEEL_ERROR_IO, "cannot write in ", folder_of(folder_), ": ", std::strerror(errno),
               ". Set TMPDIR to a folder with room for the compiler's files.");
  }
  return file;
}

std::string Scratch::write_source(std::string_view name, std::string_view bytes) const {
  return write(base::concat("_/_/_/_/_/_/_/_/_/_/", name), bytes);
}

void Scratch::check_room() const { unlink(write("room", std::string(8192, '-')).c_str()); }

}  // namespace keel::compiler

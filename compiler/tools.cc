#include "compiler/tools.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/settings.h"

namespace keel::compiler {
namespace {

using base::concat;
using base::fail;

constexpr int kNewestClang = 24;
constexpr int kOldestClang = 17;

Strings folders_in(const char* variable) {
  Strings folders;
  const char* value = base::text_setting(variable);
  for (std::string_view rest = value ? value : ""; !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    if (!folder.empty()) folders.emplace_back(folder);
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
  }
  return folders;
}

Strings under(const Strings& roots, std::string_view folder) {
  Strings paths;
  for (const std::string& root : roots) paths.push_back(concat(root, '/', folder));
  return paths;
}

std::string search(const Strings& names, const Strings& folders, int access_mode) {
  for (const std::string& name : names) {
    for (const std::string& path :
         name.find('/') == name.npos ? under(folders, name) : Strings{name}) {
      if (access(path.c_str(), access_mode) == 0) return path;
    }
  }
  return "";
}

Tool find(std::string_view what, const char* variable, const Strings& names, const Strings& folders,
          int access_mode, std::string_view remedy) {
  if (const char* chosen = base::text_setting(variable)) {
    return {std::string_view(chosen) == "none" ? "" : search({chosen}, folders, access_mode),
            concat(what, " is needed, but ", variable, " is \"", chosen,
                   "\", which is not it. Correct or unset that, and if need be ", remedy, '.')};
  }
  return {search(names, folders, access_mode), concat(what, " is needed, but was not found. Set ",
                                                      variable, " to it, or ", remedy, '.')};
}

Strings rocm_roots() { return folders_in("ROCM_PATH") + Strings{"/opt/rocm"}; }

std::string prefix_of(const Tool& clang) {
  const std::string path = real_path(clang.path);
  return path.substr(0, path.rfind('/')) + "/..";
}

// The environment, without the variables that would change a compiler's output unseen by the cache.
// The compiler's own temporary files go into the scratch folder, so that they go with it.
Strings child_environment(const Scratch& scratch) {
  constexpr std::array<std::string_view, 8> kWithheld = {
      "CPATH",      "C_INCLUDE_PATH",    "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS",
      "NVCC_CCBIN", "NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "TMPDIR"};
  Strings variables = {"TMPDIR=" + scratch.path("")};
  for (char** variable = environ; variable && *variable; ++variable) {
    const std::string_view text = *variable;
    if (std::ranges::count(kWithheld, text.substr(0, text.find('='))) == 0)
      variables.emplace_back(text);
  }
  return variables;
}

std::vector<char*> pointers_to(const Strings& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(const Strings& command, const Scratch& scratch, const std::string& in,
            const std::string& out, const std::string& errors) {
  const std::vector<char*> arguments = pointers_to(command);
  const Strings variables = child_environment(scratch);
  const std::vector<char*> environment = pointers_to(variables);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  constexpr int kCreate = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, in.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, out.c_str(), kCreate, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors.c_str(), kCreate, 0600);
  // Onto itself, which clears its close-on-exec flag.
  if (scratch.lifeline() >= 0)
    posix_spawn_file_actions_adddup2(&files, scratch.lifeline(), scratch.lifeline());
  // The caller may block or ignore signals that the compiler needs.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int error =
      posix_spawn(&child, arguments[0], &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0)
    fail(KEEL_ERROR_UNAVAILABLE, "cannot start ", command[0], ": ", std::strerror(error));
  return child;
}

}  // namespace

const std::string& Tool::require() const {
  if (path.empty()) fail(KEEL_ERROR_UNAVAILABLE, absence);
  return path;
}

// ROCm's knows newer AMD processors than another of the same version.
Tool find_clang(bool for_amd) {
  Strings names;
  for (int version = kNewestClang; version >= kOldestClang; --version) {
    if (for_amd) names = names + under(rocm_roots(), concat("llvm/bin/clang-", version));
    names.push_back(concat("clang-", version));
  }
  return find("clang", "KEEL_CLANG",
              names + under(rocm_roots(), "llvm/bin/clang") + Strings{"clang"}, folders_in("PATH"),
              X_OK, "install clang 17 or later (Debian: clang-19, lld-19 and libclc-19)");
}

bool is_rocms(const Tool& clang) {
  return std::ranges::any_of(under(rocm_roots(), "llvm/bin/"), [&](const std::string& folder) {
    return clang.path.starts_with(folder);
  });
}

Tool find_glslang() {
  return find("glslang", "KEEL_GLSLANG", {"glslangValidator", "glslang"},
              folders_in("PATH") + under(folders_in("VULKAN_SDK"), "bin"), X_OK,
              "install it (Debian: glslang-tools)");
}

Strings cuda_roots() {
  return folders_in("CUDA_HOME") + folders_in("CUDA_PATH") + folders_in("CONDA_PREFIX") +
         Strings{"/usr/local/cuda"};
}

Tool find_nvrtc() {
  const Strings names = {"libnvrtc.so.13", "libnvrtc.so.12"};
  Tool tool = find(
      "NVRTC", "KEEL_NVRTC", names,
      folders_in("LD_LIBRARY_PATH") + under(cuda_roots(), "lib64") + under(cuda_roots(), "lib"),
      R_OK, "install the CUDA toolkit, version 12 or later");
  // Only the loader knows the other places, and it tells only by loading.
  for (const std::string& name : names) {
    if (tool || base::text_setting("KEEL_NVRTC")) break;
    const link_map* loaded = nullptr;
    void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0) tool.path = loaded->l_name;
  }
  return tool;
}

Tool find_nvcc() {
  Tool tool = find("nvcc", "KEEL_NVCC", {"nvcc"}, under(cuda_roots(), "bin") + folders_in("PATH"),
                   X_OK, "install the CUDA toolkit and g++");
  // It finds the rest of the toolkit from where it was started, and does not follow a link.
  if (const std::string real = real_path(tool.path); real.ends_with("/nvcc")) tool.path = real;
  return tool;
}

Tool find_libclc(const Tool& clang, std::string_view file) {
  const Strings prefixes = {prefix_of(clang), "/usr"};
  Tool tool =
      find("the folder of libclc", "KEEL_LIBCLC",
           under(prefixes, "share/clc") + under(prefixes, "lib/clc") + under(prefixes, "lib64/clc"),
           {"."}, R_OK, "install the libclc of clang's version (Debian: libclc-19)");
  if (tool) tool.path = search({std::string(file)}, {tool.path}, R_OK);
  return tool;
}

Tool find_rocm_library(const Tool& clang) {
  return find(
      "ROCm's device library", "HIP_DEVICE_LIB_PATH",
      under(rocm_roots(), "amdgcn/bitcode") + Strings{prefix_of(clang) + "/lib/amdgcn/bitcode"},
      {"."}, R_OK, "install rocm-device-libs");
}

std::string run(const Strings& command, const Scratch& scratch, const std::string& output,
                std::string& log, const std::string& input) {
  const std::string errors = scratch.path("log");
  const std::string result = output.empty() ? scratch.path("printed") : output;
  unlink(result.c_str());
  const pid_t child = spawn(command, scratch, input.empty() ? "/dev/null" : input,
                            output.empty() ? result : errors, errors);
  // Where the caller ignores SIGCHLD or reaps all children, the status is lost, and the output
  // tells.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  scratch.check_room();
  std::string printed = read_file(errors).value_or("");
  std::optional<std::string> bytes = read_file(result);
  if (status == 0 && bytes) {
    log += printed;
    return std::move(*bytes);
  }
  printed.erase(printed.find_last_not_of('\n') + 1);
  if (WIFSIGNALED(status))
    fail(KEEL_ERROR_COMPILE_FAILED, command[0], " was ended by signal ", WTERMSIG(status), '\n',
         printed);
  fail(KEEL_ERROR_COMPILE_FAILED, command[0], " failed:\n", printed);
}

}  // namespace keel::compiler

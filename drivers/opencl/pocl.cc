#include "drivers/opencl/pocl.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "base/shared_library.h"
#include "drivers/support/stack.h"

namespace keel::opencl {
namespace {

// PoCL runs a linker for each kernel, and ends the process if it cannot learn how that ended. It
// cannot where the program ignores SIGCHLD or reaps every child. The linker has then run all the
// same, and PoCL goes on to check its output.
pid_t wait_for_tool_with_usage(pid_t child, int* status, int options, rusage* usage) {
  const pid_t ended = wait4(child, status, options, usage);
  if (ended >= 0 || errno != ECHILD || child <= 0) return ended;
  if (status) *status = 0;
  if (usage) *usage = {};
  return child;
}

pid_t wait_for_tool(pid_t child, int* status, int options) {
  return wait_for_tool_with_usage(child, status, options, nullptr);
}

thread_local const std::string_view* bitcode_being_built = nullptr;

// Other processes may share the cache, so the file appears whole or not at all.
void write_file(const char* path, std::string_view bytes) {
  std::array<char, PATH_MAX> temporary{};
  std::snprintf(temporary.data(), temporary.size(), "%s.XXXXXX", path);
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return;
  const bool written = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (close(file) != 0 || !written || rename(temporary.data(), path) != 0) unlink(temporary.data());
}

// PoCL links any bitcode that it is given with its library, and a second link spoils a program. But
// it first looks for the result in its cache, in a folder that only it knows. So Keel puts the
// bitcode there as PoCL looks.
int look_for_file(const char* path, int mode) {
  if (bitcode_being_built && std::string_view(path).ends_with("/program.bc") &&
      access(path, mode) != 0)
    write_file(path, *bitcode_being_built);
  return access(path, mode);
}

void redirect_imports(const base::LoadedLibrary& pocl) {
  base::LoadedLibrary::for_each([&](const base::LoadedLibrary& library) {
    const bool is_its_llvm = pocl.needs(library) && library.file_name().starts_with("libLLVM");
    if (library.identity() != pocl.identity() && !is_its_llvm) return;
    library.redirect("access", reinterpret_cast<void*>(look_for_file));
    library.redirect("wait4", reinterpret_cast<void*>(wait_for_tool_with_usage));
    library.redirect("waitpid", reinterpret_cast<void*>(wait_for_tool));
  });
}

}  // namespace

std::unique_ptr<Pocl> Pocl::of(cl_platform_id platform, cl_device_id device) {
  if (query_text(cl.GetPlatformInfo, platform, CL_PLATFORM_NAME) != "Portable Computing Language" ||
      !(query<cl_device_type>(cl.GetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU))
    return nullptr;
  const auto library = base::LoadedLibrary::holding(vendor_of(platform));
  if (!library) return nullptr;
  redirect_imports(*library);
  const auto llvm = driver::llvm_api::Api::of(*library);
  void* const find =
      base::SharedLibrary(std::string(library->path()), "").find("pocl_cache_program_bc_path");
  if (!llvm || !llvm->RunPasses || !find) return nullptr;
  return std::make_unique<Pocl>(
      Pocl{*llvm, reinterpret_cast<decltype(find_bitcode)>(find),
           !query_text(cl.GetDeviceInfo, device, CL_DRIVER_VERSION).starts_with("5."),
           driver::usable_stack_bytes()});
}

std::unique_ptr<PoclBitcode> Pocl::read(cl_program program,
                                        const std::vector<std::string>& kernels) const {
  std::array<char, PATH_MAX> path{};
  find_bitcode(path.data(), program, 0);
  std::ifstream file(path.data(), std::ios::binary);
  if (!file) {
    base::fail(KEEL_ERROR_COMPILE_FAILED, "cannot read ", path.data(),
               " from PoCL's cache: ", std::strerror(errno));
  }
  return std::make_unique<PoclBitcode>(llvm, std::string(std::istreambuf_iterator(file), {}),
                                       kernels);
}

void Pocl::build_linked(std::string_view bitcode, const std::function<void()>& build) {
  bitcode_being_built = &bitcode;
  const std::unique_ptr<std::string_view, void (*)(std::string_view*)> reset(
      &bitcode, [](std::string_view*) { bitcode_being_built = nullptr; });
  build();
}

}  // namespace keel::opencl

#include "drivers/opencl/api.h"

#include <algorithm>
#include <array>

#include "base/shared_library.h"

namespace keel::opencl {
namespace {

struct Error {
  cl_int code;
  const char* name;
  keel_status_t status;
};

#define KEEL_ERROR(name, status) \
  Error { name, #name, KEEL_ERROR_##status }
constexpr std::array kErrors = {
    KEEL_ERROR(CL_BUILD_PROGRAM_FAILURE, COMPILE_FAILED),
    KEEL_ERROR(CL_COMPILER_NOT_AVAILABLE, UNSUPPORTED),
    KEEL_ERROR(CL_DEVICE_NOT_AVAILABLE, UNAVAILABLE),
    KEEL_ERROR(CL_DEVICE_NOT_FOUND, UNAVAILABLE),
    KEEL_ERROR(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, INTERNAL),
    KEEL_ERROR(CL_INVALID_ARG_SIZE, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_ARG_VALUE, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_BINARY, BAD_CODE_OBJECT),
    KEEL_ERROR(CL_INVALID_BUFFER_SIZE, OUT_OF_MEMORY),
    KEEL_ERROR(CL_INVALID_BUILD_OPTIONS, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_COMMAND_QUEUE, INTERNAL),
    KEEL_ERROR(CL_INVALID_CONTEXT, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_DEVICE, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_EVENT_WAIT_LIST, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_GLOBAL_WORK_SIZE, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_KERNEL_ARGS, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_KERNEL_NAME, NOT_FOUND),
    KEEL_ERROR(CL_INVALID_MEM_OBJECT, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_OPERATION, UNSUPPORTED),
    KEEL_ERROR(CL_INVALID_PROGRAM_EXECUTABLE, BAD_CODE_OBJECT),
    KEEL_ERROR(CL_INVALID_VALUE, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_WORK_GROUP_SIZE, INVALID_ARGUMENT),
    KEEL_ERROR(CL_INVALID_WORK_ITEM_SIZE, INVALID_ARGUMENT),
    KEEL_ERROR(CL_MAP_FAILURE, OUT_OF_MEMORY),
    KEEL_ERROR(CL_MEM_COPY_OVERLAP, INVALID_ARGUMENT),
    KEEL_ERROR(CL_MEM_OBJECT_ALLOCATION_FAILURE, OUT_OF_MEMORY),
    KEEL_ERROR(CL_MISALIGNED_SUB_BUFFER_OFFSET, INVALID_ARGUMENT),
    KEEL_ERROR(CL_OUT_OF_HOST_MEMORY, OUT_OF_MEMORY),
    KEEL_ERROR(CL_OUT_OF_RESOURCES, OUT_OF_MEMORY),
    KEEL_ERROR(CL_PLATFORM_NOT_FOUND_KHR, UNAVAILABLE),
};
#undef KEEL_ERROR

Error find(cl_int code) {
  const auto* found = std::ranges::find(kErrors, code, &Error::code);
  return found == kErrors.end() ? Error{code, "OpenCL error", KEEL_ERROR_INTERNAL} : *found;
}

}  // namespace

constinit Api cl{};

void load_api() {
  const base::SharedLibrary library("libOpenCL.so.1",
                                    "Install an OpenCL loader, such as ocl-icd-libopencl1.");
#define KEEL_BIND(name) library.bind(cl.name, "cl" #name);
  KEEL_OPENCL_FUNCTIONS(KEEL_BIND)
#undef KEEL_BIND
#define KEEL_FIND(name) cl.name = reinterpret_cast<decltype(cl.name)>(library.find("cl" #name));
  KEEL_OPENCL_NEWER_FUNCTIONS(KEEL_FIND)
#undef KEEL_FIND
}

std::string describe(cl_int error) { return base::concat(find(error).name, " (", error, ")"); }

void fail_with(cl_int error, std::string_view action, std::string_view log) {
  base::fail(find(error).status, "cannot ", action, ": ", describe(error), log.empty() ? "" : "\n",
             log);
}

}  // namespace keel::opencl

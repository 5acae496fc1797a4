#include <array>

#include "drivers/opencl/api.h"
#include "tests/support/interposer/wrap.h"

namespace keel::interposer {
namespace {

struct Opencl {
  using Status = cl_int;
  using Event = cl_event;
  static constexpr Status kOutOfMemory = CL_OUT_OF_HOST_MEMORY;
  static constexpr std::array<std::string_view, 0> kInfallible = {};
  static constexpr std::string_view kEventDestroyer = "clReleaseEvent";
  static constexpr auto kDestroyers = std::to_array<Lifetime>({
      {"", kEventDestroyer},
      {"clCreateBuffer", "clReleaseMemObject"},
      {"clCreateCommandQueue", "clReleaseCommandQueue"},
      {"clCreateContext", "clReleaseContext"},
      {"clCreateKernel", "clReleaseKernel"},
      {"clCreateProgramWithBinary", "clReleaseProgram"},
      {"clCreateProgramWithIL", "clReleaseProgram"},
      {"clCreateProgramWithSource", "clReleaseProgram"},
      {"clCreateSubBuffer", "clReleaseMemObject"},
      {"clEnqueueMapBuffer", "clEnqueueUnmapMemObject"},
      {"clRetainCommandQueue", "clReleaseCommandQueue"},
      {"clRetainContext", "clReleaseContext"},
      {"clRetainMemObject", "clReleaseMemObject"},
      {"clSVMAlloc", "clSVMFree"},
  });
};

[[gnu::constructor]] void wrap_all() {
#define KEEL_EACH(name) KEEL_WRAP(Opencl, "cl" #name, decltype(&cl##name))
  KEEL_OPENCL_FUNCTIONS(KEEL_EACH)
  KEEL_OPENCL_NEWER_FUNCTIONS(KEEL_EACH)
}

}  // namespace
}  // namespace keel::interposer

#include "tests/conformance/hsa/hip.h"

#include <deque>
#include <fstream>

#include "tests/conformance/hsa/gpu.h"

namespace keel::hsa {

base::EmbeddedFiles hip_source();

namespace {

template <typename... Arguments>
int call(const base::SharedLibrary& library, const char* name, Arguments... arguments) {
  int (*function)(Arguments...) = nullptr;
  library.bind(function, name);
  return function(arguments...);
}

std::string compile_with_hiprtc() {
  const base::SharedLibrary hiprtc("libhiprtc.so.6", "");
  const std::string source(hip_source().find("kernels.hip"));
  const std::string target = "--offload-arch=" + chip_name();
  std::array options = {target.c_str(), "-O3"};
  void* program = nullptr;
  call(hiprtc, "hiprtcCreateProgram", &program, source.c_str(), "kernels.hip", 0, nullptr, nullptr);
  const bool failed = call(hiprtc, "hiprtcCompileProgram", program, 2, options.data()) != 0;
  size_t size = 0;
  call(hiprtc, failed ? "hiprtcGetProgramLogSize" : "hiprtcGetCodeSize", program, &size);
  std::string output(size, '\0');
  call(hiprtc, failed ? "hiprtcGetProgramLog" : "hiprtcGetCode", program, output.data());
  call(hiprtc, "hiprtcDestroyProgram", &program);
  if (failed) throw std::runtime_error(output);
  return output;
}

}  // namespace

const std::string& hip_code() {
  static const std::string kCode = [] {
    const std::string path = testing::TempDir() + code_file("hip");
    if (std::ifstream file(path); file)
      return std::string(std::istreambuf_iterator<char>(file), {});
    std::string code = compile_with_hiprtc();
    std::ofstream(path) << code;
    return code;
  }();
  return kCode;
}

BothRuntimes::BothRuntimes()
    : hip(bench::Hip::find().value()),
      device(gpu()),
      queue(device.create_queue()),
      module(device.load(hip_code())) {
  hip.check(hip.StreamCreateWithFlags(&stream, bench::Hip::kNonBlockingStream));
  hip.check(hip.ModuleLoadData(&hip_module_, hip_code().data()));
}

void BothRuntimes::through_keel(const Call& call) const {
  const auto [x, y, z] = call.grid;
  const Kernel kernel = module.kernel(call.kernel);
  keel_launch_t desc =
      launch(kernel, {x, y, z}, {call.size[0], call.size[1], call.size[2]}, call.arguments);
  desc.dimensions = call.dimensions();
  desc.local_bytes = call.local_bytes;
  desc.flags = call.cooperative ? KEEL_LAUNCH_COOPERATIVE : 0;
  queue.enqueue(desc);
}

void BothRuntimes::through_hip(const Call& launch) const {
  void* function = nullptr;
  hip.check(hip.ModuleGetFunction(&function, hip_module_, launch.kernel));
  std::deque<uint64_t> addresses;
  std::vector<void*> arguments;
  arguments.reserve(launch.arguments.size());
  for (const keel_argument_t& argument : launch.arguments) {
    arguments.push_back(argument.kind == KEEL_ARGUMENT_BUFFER
                            ? &addresses.emplace_back(address_of(argument.buffer))
                            : const_cast<void*>(argument.value));
  }
  const auto [x, y, z] = launch.grid;
  const auto [width, height, depth] = launch.size;
  hip.check(launch.cooperative
                ? call(hip.library, "hipModuleLaunchCooperativeKernel", function, x, y, z, width,
                       height, depth, launch.local_bytes, stream, arguments.data())
                : hip.ModuleLaunchKernel(function, x, y, z, width, height, depth,
                                         launch.local_bytes, stream, arguments.data(), nullptr));
}

}  // namespace keel::hsa

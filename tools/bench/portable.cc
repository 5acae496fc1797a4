// Kernels that Keel compiled from OpenCL C, against the same from nvcc. Both launch through Keel.
#include <algorithm>

#include "tools/bench/cases.h"

namespace keel::bench {
namespace {

constexpr int kRepeats = 10;

Trial saxpy(const Device& device, const Module& module, const Workload& workload) {
  const uint32_t count = workload.bytes / sizeof(float);
  const Queue queue = device.create_queue();
  const Buffer x = device.allocate(workload.bytes);
  const Buffer y = device.allocate(workload.bytes);
  const auto launches = std::make_shared<int>();
  queue.fill(x, 3.0f);
  queue.fill(y, 0.0f);
  return {[=, kernel = module.kernel("saxpy")] {
            for (int repeat = 0; repeat < kRepeats; ++repeat, ++*launches)
              queue.launch(kernel, count / 256, 256, {x, y, 2.0f, count});
            queue.finish();
          },
          [=] { return std::ranges::count(queue.read<float>(y), 6.0f * *launches) == count; },
          3.0 * workload.bytes * kRepeats};
}

// a[i][k] = i % 5 + k % 3 and b[k][j] = j % 7, so that each sum is exact and has a closed form.
Trial matmul(const Device& device, const Module& module, const Workload& workload) {
  const uint32_t size = 96 * std::max<uint64_t>(32 / workload.shrink, 1);
  const Queue queue = device.create_queue();
  const auto matrix = [=](auto element) {
    std::vector<float> values(size * size);
    for (uint32_t at = 0; at < values.size(); ++at) values[at] = element(at / size, at % size);
    return values;
  };
  std::array<Buffer, 3> buffers;
  for (Buffer& buffer : buffers) buffer = device.allocate(size * size * sizeof(float));
  queue.write(buffers[0], matrix([](uint32_t i, uint32_t k) { return i % 5 + k % 3; }));
  queue.write(buffers[1], matrix([](uint32_t, uint32_t j) { return j % 7; }));
  queue.fill(buffers[2], -1.0f);
  return {[=, kernel = module.kernel("matmul")] {
            for (int repeat = 0; repeat < kRepeats; ++repeat)
              queue.launch(kernel, {size / 32, size / 32}, {32, 32},
                           {buffers[0], buffers[1], buffers[2], size});
            queue.finish();
          },
          [=] {
            return queue.read<float>(buffers[2]) ==
                   matrix([&](uint32_t i, uint32_t j) { return (i % 5 + 1) * size * (j % 7); });
          },
          2.0 * size * size * size * kRepeats};
}

constexpr auto kPortableCases = std::to_array<PortableCase>(
    {{"portable_saxpy", "GB/s", saxpy}, {"portable_matmul", "GFLOP/s", matmul}});

}  // namespace

std::span<const PortableCase> portable_cases() { return kPortableCases; }

double microseconds_per_host_call(const Device& device, uint64_t shrink) {
  const uint32_t calls = 1 + 20'000 / shrink;
  const Kernel kernel = load_portable(device, "portable").kernel("call_host");
  const Queue queue = device.create_queue();
  const Buffer out = device.allocate(sizeof(uint64_t));
  const keel_host_call_t add_one = [](void*, uint32_t, const uint64_t* arguments,
                                      uint64_t* answer) -> keel_status_t {
    *answer = arguments[0] + 1;
    return KEEL_OK;
  };
  const keel_launch_services_t services{
      {sizeof(services), KEEL_LAUNCH_EXTENSION_SERVICES}, nullptr, add_one};
  const std::vector<Argument> arguments = {out, calls};
  keel_launch_t desc = launch(kernel, 1, 1, arguments);
  desc.extensions = &services.header;
  const auto run = [&] { queue.timeline().wait(queue.enqueue(desc)); };
  run();
  const double time = seconds(run);
  if (queue.read<uint64_t>(out)[0] != calls)
    throw std::runtime_error("host_call gave a wrong result");
  return time * 1e6 / calls;
}

}  // namespace keel::bench

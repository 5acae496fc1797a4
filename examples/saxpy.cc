// y = a * x + y. Usage, from the repository's root: saxpy_cc [DEVICE]
#include <cstdio>
#include <keel/keel.hpp>

int main(int argc, char** argv) try {
  constexpr float a = 2.5f;
  constexpr uint32_t count = 4096;
  std::vector<float> x(count), y(count);
  for (uint32_t i = 0; i < count; ++i) x[i] = i, y[i] = count - i;

  const keel::Device device = keel::Instance::create().device(argc > 1 ? argv[1] : nullptr);
  const keel::Kernel saxpy = device.load_file("examples/saxpy.cl").kernel("saxpy");
  const keel::Queue queue = device.create_queue();
  const keel::Buffer device_x = device.allocate(count * sizeof(float));
  const keel::Buffer device_y = device.allocate(count * sizeof(float));
  queue.write(device_x, x);
  queue.write(device_y, y);
  queue.launch(saxpy, {count / 64}, {64}, {a, device_x, device_y, count});
  const std::vector<float> result = queue.read<float>(device_y);

  uint32_t wrong = 0;
  for (uint32_t i = 0; i < count; ++i) wrong += result[i] != a * x[i] + y[i];
  std::printf("%s: saxpy got %u of %u right\n", device.id(), count - wrong, count);
  return wrong != 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "saxpy: %s\n", error.what());
  return 1;
}

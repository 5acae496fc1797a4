// Prints what a fill, a strided copy and a kernel leave on the device of examples/driver.c.
#include <cstdio>
#include <keel/keel.hpp>

int main() try {
  const keel::Device device = keel::Instance::create().device();
  const keel::Queue queue = device.create_queue();
  const keel::Buffer source = device.allocate(24), target = device.allocate(24);
  queue.write(source, std::vector<uint32_t>{10, 20, 30, 40, 50, 60});
  queue.fill(target, 7u);
  keel_copy_t every_other = keel::copy(source, target, 4);
  every_other.dimensions = 2;
  every_other.extent[1] = 3;
  every_other.source_pitch[0] = 8;
  queue.enqueue(every_other);
  queue.launch(device.load("increment").kernel(), 2, 2, {target});
  std::printf("%s", device.id());
  for (const uint32_t word : queue.read<uint32_t>(target)) std::printf(" %u", word);

  // The same library under a second name is another driver, so this copy is staged.
  const keel::Device twin = keel::Instance::create("././libhost.so").device();
  const keel::Buffer other = twin.allocate(24);
  queue.copy(target, other, 24);
  std::printf(", %u", queue.read<uint32_t>(other)[2]);

  const keel_native_t context{sizeof(context), 0, {1}};
  keel_instance_t* imported = nullptr;
  std::printf(", %s\n",
              keel_status_name(keel_instance_import("./libhost.so", &context, &imported)));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

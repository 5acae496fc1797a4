// Writes as many words past the end of a buffer as its argument says.
#include <iostream>
#include <string>

#include "keel/keel.hpp"

int main(int count, char** arguments) try {
  if (count != 2) return 2;
  const keel::Device device = keel::Instance::create().device();
  const keel::Queue queue = device.create_queue();
  const keel::Module module = device.load(
      "kernel void mark(global uint* words, uint skipped) {"
      "  words[skipped + get_global_id(0)] = 1;"
      "}");
  const uint32_t skipped = std::stoul(arguments[1]);
  queue.launch(module.kernel(), 1, 64, {device.allocate(64 * sizeof(uint32_t)), skipped});
  queue.finish();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

// Loads a file piece by piece into a buffer that grows in place, and gives up the oldest pieces, as
// an inference engine does with a sliding window. Usage: sliding_window FILE [DEVICE]
#include <fcntl.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <keel/keel.hpp>

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("name a file");
  constexpr uint64_t kStep = 1 << 20, kKept = 4 * kStep;
  const uint64_t size = std::filesystem::file_size(argv[1]);
  const int file = open(argv[1], O_RDONLY);
  const keel::Device device = keel::Instance::create().device(argc > 2 ? argv[2] : nullptr);
  const keel::Queue queue = device.create_queue();

  const keel::Buffer whole = device.allocate(size, KEEL_MEMORY_DEVICE, KEEL_BUFFER_GROWABLE);
  uint64_t first = 0;  // Of the bytes that are kept.
  for (uint64_t at = 0; at < size; at += kStep) {
    const keel::Buffer part = whole.view(at, std::min(kStep, size - at));
    part.commit(0, part.size());
    queue.copy_from_file(file, part, at);
    first = at + kStep - std::min(at + kStep, kKept);
    whole.decommit(0, first);  // Returns at once. Copies that are still queued keep their pages.
  }

  const std::vector<char> kept = queue.read<char>(whole.view(first, size - first));
  std::vector<char> expected(kept.size());
  const bool right = pread(file, expected.data(), kept.size(), first) >= 0 && kept == expected;
  std::printf("%s: the last %zu of %" PRIu64 " bytes are %s\n", device.id(), kept.size(), size,
              right ? "right" : "wrong");
  keel_property_t load{sizeof(load)};
  if (keel_device_property(device.get(), "load_percent", &load) == KEEL_OK)
    std::printf("Its load is %" PRIu64 "%%\n", load.number);
  return !right;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sliding_window: %s\n", error.what());
  return 1;
}

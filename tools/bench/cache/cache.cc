// Times loading one source on every device, cold and from the compile cache.
//
//   XDG_CACHE_HOME=$(mktemp -d) cache SOURCE
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include "keel/keel.hpp"

namespace {

using Clock = std::chrono::steady_clock;

// The median of seven, each with the options for its round.
double milliseconds_to_load(const keel::Device& device, const char* path,
                            const std::string& macro) {
  std::vector<double> times;
  for (int round = 0; round < 7; ++round) {
    const std::string options = macro + std::to_string(round);
    const auto start = Clock::now();
    const keel::Module module = device.load_file(path, options.c_str());
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) {
    std::fputs("usage: cache SOURCE\n", stderr);
    return 2;
  }
  try {
    std::printf("%-10s %10s %10s %8s\n", "device", "cold, ms", "warm, ms", "ratio");
    for (const keel::Device& device : keel::Instance::create().devices()) {
      // No cache has seen this macro.
      const std::string macro = "-DRUN=" + std::to_string(Clock::now().time_since_epoch().count());
      const double cold = milliseconds_to_load(device, arguments[1], macro);
      const double warm = milliseconds_to_load(device, arguments[1], macro);
      std::printf("%-10s %10.1f %10.2f %8.0f\n", device.id(), cold, warm, cold / warm);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

// How Keel's own costs change with threads, queued operations and live buffers.
#include <malloc.h>

#include <algorithm>
#include <future>
#include <latch>
#include <tuple>

#include "tools/bench/cases.h"

namespace keel::bench {
namespace {

// A queue that launches one small kernel again and again.
class Launcher {
 public:
  Launcher(const Device& device, Kernel kernel, uint32_t max_pending = 0)
      : queue(device.create_queue(0, 0, max_pending)),
        kernel_(std::move(kernel)),
        word_(device.allocate(4)),
        one_(device.allocate(4)) {
    queue.fill(word_, 0u);
    queue.fill(one_, 1u);
    queue.finish();
  }

  void launch(uint64_t count) {
    for (uint32_t index = 0; index < count; ++index) {
      queue.launch(kernel_, 1, kKernels[0].size, {word_, one_, index, 0u});
      expected_ = expected_ * 3 + 1 + index;
    }
  }

  void verify() const {
    if (queue.read<uint32_t>(word_)[0] != expected_)
      throw std::runtime_error("launches from several threads gave a wrong result");
  }

  const Queue queue;

 private:
  const Kernel kernel_;
  const Buffer word_;
  const Buffer one_;
  uint32_t expected_ = 0;
};

double launches_per_microsecond(const Device& device, uint64_t count, int threads) {
  const Kernel kernel = load_kernel(device, 0);
  std::latch ready(threads + 1);
  std::vector<Launcher> launchers;
  std::vector<std::future<void>> running;
  launchers.reserve(threads);
  running.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    launchers.emplace_back(device, kernel).launch(count / 4);
    launchers.back().queue.finish();
  }
  for (Launcher& launcher : launchers) {
    running.push_back(std::async(std::launch::async, [&] {
      ready.arrive_and_wait();
      launcher.launch(count);
      launcher.queue.finish();
    }));
  }
  const double time = seconds([&] {
    ready.arrive_and_wait();
    for (std::future<void>& thread : running) thread.get();
  });
  for (const Launcher& launcher : launchers) launcher.verify();
  return threads * count / time / 1e6;
}

// From the call to its retirement. On the fake driver, that is all Keel's.
double nanoseconds_per_launch(const Device& device, uint64_t count) {
  Launcher launcher(device, load_kernel(device, 0));
  launcher.launch(count / 4);
  return 1e9 / count * seconds([&] {
           launcher.launch(count);
           launcher.queue.finish();
         });
}

struct Cost {
  double nanoseconds;
  double bytes;
};

Cost cost_of(uint64_t count, auto create) {
  const auto heap = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const double before = heap();
  const double time = seconds(create);
  return {1e9 * time / count, (heap() - before) / count};
}

Cost queued(const Device& device, uint64_t count) {
  Launcher launcher(device, load_kernel(device, 0), count + 1);
  const Signal gate = Signal::create();
  launcher.queue.wait(gate, 1);
  device.trim();  // Lets the last sample's queue go first.
  const Cost cost = cost_of(count, [&] { launcher.launch(count); });
  launcher.queue.cancel();
  return cost;
}

Cost live_buffers(const Device& device, uint64_t count) {
  std::vector<Buffer> buffers(count);
  device.trim();
  return cost_of(count, [&] {
    for (Buffer& buffer : buffers) buffer = device.allocate(256);
  });
}

}  // namespace

std::vector<OwnCase> own_cases() {
  std::vector<OwnCase> cases;
  for (const int threads : {1, 4, 8}) {
    cases.push_back({"launch_threads_" + std::to_string(threads), "launches/us",
                     [=](const Device& device, uint64_t shrink) {
                       return launches_per_microsecond(device, 1 + 8000 / shrink, threads);
                     },
                     true});
  }
  cases.push_back({"host_call", "us", microseconds_per_host_call, true});
  cases.push_back({"launch_overhead", "ns", [](const Device& device, uint64_t shrink) {
                     return nanoseconds_per_launch(device, 1 + 1'000'000 / shrink);
                   }});
  for (const auto& [name, measure] : {std::pair("queued", &queued), {"buffers", &live_buffers}}) {
    for (const auto& [label, count] : {std::pair("_100k", 100'000), {"_1m", 1'000'000}}) {
      for (const auto& [suffix, unit, part] :
           {std::tuple("_time", "ns", &Cost::nanoseconds), {"_memory", "bytes", &Cost::bytes}}) {
        cases.push_back({std::string(name) + label + suffix, unit,
                         [measure = measure, count = count, part = part](const Device& device,
                                                                         uint64_t shrink) {
                           return measure(device, 1 + count / shrink).*part;
                         }});
      }
    }
  }
  std::ranges::move(pending_cases(), std::back_inserter(cases));
  return cases;
}

}  // namespace keel::bench

// Whether pending waits, waiters, queues and copies each cost the same however many there are.
#include <algorithm>
#include <array>
#include <ctime>
#include <future>
#include <numeric>
#include <random>
#include <thread>

#include "tools/bench/cases.h"

namespace keel::bench {
namespace {

// Processor time of all threads, so that what Keel does in the background counts too.
double nanoseconds_each(uint64_t count, auto body) {
  const std::clock_t start = std::clock();
  body();
  return 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / count;
}

// The numbers from 0, in a random order.
std::vector<uint64_t> shuffled(uint64_t count) {
  std::vector<uint64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::ranges::shuffle(numbers, std::mt19937(1));
  return numbers;
}

std::vector<Queue> make_queues(const Device& device, uint64_t count) {
  device.trim();  // Lets the last sample's queues go first.
  std::vector<Queue> queues(count);
  for (Queue& queue : queues) queue = device.create_queue();
  return queues;
}

// One thread waits for all of many signals, which another raises one by one.
double waits(const Device&, uint64_t count) {
  std::vector<Signal> signals(count);
  std::vector<keel_signal_t*> handles(count);
  for (uint64_t index = 0; index < count; ++index)
    handles[index] = (signals[index] = Signal::create()).get();
  const std::vector<uint64_t> ones(count, 1);
  const std::vector<uint64_t> order = shuffled(count);
  return nanoseconds_each(count, [&] {
    auto waiting = std::async(std::launch::async, [&] {
      check(keel_signal_wait_all(count, handles.data(), ones.data(), KEEL_FOREVER));
    });
    for (const uint64_t index : order) {
      signals[index].raise(1);
      std::this_thread::yield();
    }
    waiting.get();
  });
}

// A waiter is armed with the values of one signal in a random order, and then takes them all.
double waiters(const Device&, uint64_t count) {
  const Signal signal = Signal::create();
  const Waiter waiter = Waiter::create();
  std::vector<uint64_t> tags = shuffled(count);
  return nanoseconds_each(count, [&] {
    for (const uint64_t tag : tags) waiter.arm(signal, 1 + tag, tag);
    signal.raise(count);
    if (waiter.take(tags).size() != count || !std::ranges::is_sorted(tags))
      throw std::runtime_error("a waiter gave the wrong tags");
  });
}

// Each queue waits for the one before it.
double chained_queues(const Device& device, uint64_t count) {
  const std::vector<Queue> queues = make_queues(device, count);
  const Signal gate = Signal::create();
  return nanoseconds_each(count, [&] {
    queues[0].wait(gate, 1);
    for (uint64_t index = 1; index < count; ++index)
      queues[index].wait(queues[index - 1].timeline(), 1);
    gate.raise(1);
    queues.back().finish();
  });
}

// One host function and a wait for it, while `count` other queues wait for a signal.
double beside_parked_queues(const Device& device, uint64_t count) {
  constexpr uint64_t kRounds = 1000;
  const std::vector<Queue> parked = make_queues(device, count);
  const Queue queue = device.create_queue();
  const Signal gate = Signal::create();
  const Signal turn = Signal::create();
  for (const Queue& each : parked) each.wait(gate, 1);
  const double time = nanoseconds_each(kRounds, [&] {
    for (uint64_t round = 1; round <= kRounds; ++round) {
      queue.wait(turn, round);
      queue.call([] {});
      turn.raise(round);
      queue.finish();
    }
  });
  gate.raise(1);
  for (const Queue& each : parked) each.finish();
  return time;
}

// Small uploads from plain memory, all held back behind a wait.
double pending_copies(const Device& device, uint64_t count) {
  const Queue queue = device.create_queue(0, 0, count + 1);
  const std::vector<uint64_t> host = shuffled(count);
  const Buffer target = device.allocate(8 * count);
  const Signal gate = Signal::create();
  const double time = nanoseconds_each(count, [&] {
    queue.wait(gate, 1);
    for (uint64_t index = 0; index < count; ++index)
      queue.copy(&host[index], target.view(8 * index, 8), 8);
    gate.raise(1);
    queue.finish();
  });
  if (queue.read<uint64_t>(target) != host)
    throw std::runtime_error("pending copies gave a wrong result");
  return time;
}

}  // namespace

std::vector<OwnCase> pending_cases() {
  using Sampler = double (*)(const Device&, uint64_t);
  std::vector<OwnCase> cases;
  for (const auto& [name, sampler] :
       std::to_array<std::pair<const char*, Sampler>>({{"waits", waits},
                                                       {"waiters", waiters},
                                                       {"chained_queues", chained_queues},
                                                       {"parked_queues", beside_parked_queues},
                                                       {"pending_copies", pending_copies}})) {
    for (const auto& [label, count] : {std::pair("_2k", 2'000), {"_20k", 20'000}}) {
      cases.push_back({std::string(name) + label, "ns",
                       [sampler = sampler, count = count](const Device& device, uint64_t shrink) {
                         return sampler(device, 1 + count / shrink);
                       }});
    }
  }
  return cases;
}

}  // namespace keel::bench

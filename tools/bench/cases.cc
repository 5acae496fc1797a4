#include "tools/bench/cases.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <random>

namespace keel::bench {
namespace {

template <typename T>
BufferId upload(Contender& contender, const std::vector<T>& items) {
  const BufferId buffer = contender.allocate(items.size() * sizeof(T), false);
  contender.upload(items.data(), buffer, items.size() * sizeof(T));
  return buffer;
}

template <typename T>
std::vector<T> download(Contender& contender, BufferId buffer, size_t count) {
  std::vector<T> items(count);
  contender.download(buffer, items.data(), count * sizeof(T));
  return items;
}

uint64_t shrunk(uint64_t count, const Workload& workload) {
  return std::max<uint64_t>(count / workload.shrink, 1);
}

// Runs the launches, and counts how often.
class Sequence {
 public:
  Sequence(Contender& contender, std::vector<Launch> list, bool recorded)
      : launches(std::move(list)),
        once_(recorded ? contender.record(launches)
                       : [&contender, this] { contender.run(launches); }) {}

  void run() {
    once_();
    ++runs;
  }

  const std::vector<Launch> launches;
  uint64_t runs = 0;

 private:
  const std::function<void()> once_;
};

// `length` dependent launches with new arguments each, and a wait; all that `repeats` times.
Trial chain(Contender& contender, const Workload& workload, uint64_t length, uint64_t repeats,
            uint32_t kernels) {
  // A GPU's latency differs from address to address, so each side uses many.
  constexpr uint32_t kPlaces = 64;
  constexpr uint32_t kStride = 1056;
  const std::vector<uint32_t> start(kPlaces * kStride, 1);
  const std::array buffers = {upload(contender, start),
                              upload(contender, std::vector<uint32_t>(start.size(), 2))};
  std::mt19937 random(1);
  std::vector<Launch> launches(length);
  for (Launch& launch : launches) {
    const uint32_t kernel = random() % kernels;
    launch = {
        kernel,
        1 + kernel,
        buffers,
        {static_cast<uint32_t>(random()), static_cast<uint32_t>(random() % kPlaces * kStride)}};
  }
  const auto sequence =
      std::make_shared<Sequence>(contender, std::move(launches), workload.recorded);
  return {[=] {
            for (uint64_t repeat = 0; repeat < repeats; ++repeat) sequence->run();
          },
          [=, &contender] {
            std::vector<uint32_t> words = start;
            for (uint64_t run = 0; run < sequence->runs; ++run) {
              for (const Launch& launch : sequence->launches) {
                uint32_t& word = words[launch.values[1]];
                word = word * (3 + 2 * launch.kernel) + 2 + launch.values[0];
              }
            }
            return download<uint32_t>(contender, buffers[0], words.size()) == words;
          },
          static_cast<double>(repeats * (repeats > 1 ? 1 : length))};
}

Trial launch_chain(Contender& contender, const Workload& workload) {
  return chain(contender, workload, shrunk(1000, workload), 1, 1);
}
Trial launch_mixed(Contender& contender, const Workload& workload) {
  return chain(contender, workload, shrunk(1000, workload), 1, 4);
}
Trial launch_burst(Contender& contender, const Workload& workload) {
  return chain(contender, workload, 4, 1 + shrunk(500, workload), 1);
}
Trial round_trip(Contender& contender, const Workload& workload) {
  return chain(contender, workload, 1, 1 + shrunk(1000, workload), 1);
}

Trial graph_replay(Contender& contender, const Workload& workload) {
  return launch_chain(contender, {workload.bytes, workload.shrink, true});
}

// Long, so that the operating system's account of processor time is fine enough.
Trial launch_cpu_time(Contender& contender, const Workload& workload) {
  return chain(contender, workload, shrunk(50'000, workload), 1, 1);
}

Trial alloc_free(Contender& contender, const Workload& workload) {
  std::mt19937 random(1);
  std::vector<uint64_t> sizes(shrunk(200, workload));
  for (uint64_t& size : sizes)
    size = std::llround(256 * std::exp2(std::uniform_real_distribution(0.0, 18.0)(random)));
  return {[=, &contender] { contender.churn(sizes, std::nullopt); },
          [=, &contender] {
            std::vector<uint32_t> words(2 * sizes.size());
            const auto half = words.begin() + sizes.size();
            std::iota(words.begin(), half, 1);
            const BufferId relay = upload(contender, words);
            contender.churn(sizes, relay);
            std::iota(half, words.end(), 1);
            return download<uint32_t>(contender, relay, words.size()) == words;
          },
          static_cast<double>(sizes.size())};
}

// No two words, and so no two chunks, are alike.
std::shared_ptr<std::vector<uint64_t>> distinct_words(uint64_t bytes) {
  auto words = std::make_shared<std::vector<uint64_t>>(bytes / 8);
  for (size_t index = 0; index < words->size(); ++index)
    (*words)[index] = (index + 1) * 0x9e3779b97f4a7c15;
  return words;
}

Trial upload_pageable(Contender& contender, const Workload& workload) {
  const auto words = distinct_words(workload.bytes);
  const BufferId buffer = contender.allocate(workload.bytes, false);
  return {
      [=, &contender] { contender.upload(words->data(), buffer, workload.bytes); },
      [=, &contender] { return download<uint64_t>(contender, buffer, words->size()) == *words; },
      static_cast<double>(workload.bytes)};
}

Trial download_pageable(Contender& contender, const Workload& workload) {
  const auto words = distinct_words(workload.bytes);
  const auto back = std::make_shared<std::vector<uint64_t>>(words->size());
  const BufferId buffer = upload(contender, *words);
  return {[=, &contender] { contender.download(buffer, back->data(), workload.bytes); },
          [=] { return *back == *words; }, static_cast<double>(workload.bytes)};
}

Trial copy_pinned(Contender& contender, const Workload& workload) {
  const uint64_t bytes = workload.bytes;
  const BufferId from = contender.allocate(bytes, true);
  const BufferId middle = contender.allocate(bytes, false);
  const BufferId to = contender.allocate(bytes, true);
  std::memcpy(contender.host_pointer(from), distinct_words(bytes)->data(), bytes);
  std::memset(contender.host_pointer(to), 0, bytes);
  return {[=, &contender] {
            contender.copy(from, middle, bytes);
            contender.copy(middle, to, bytes);
          },
          [=, &contender] {
            return std::memcmp(contender.host_pointer(from), contender.host_pointer(to), bytes) ==
                   0;
          },
          2.0 * bytes};
}

Trial saxpy(Contender& contender, const Workload& workload) {
  constexpr int kRepeats = 10;
  const uint32_t count = workload.bytes / 4;
  std::vector<float> values(count);
  const BufferId y = upload(contender, values);
  for (uint32_t index = 0; index < count; ++index) values[index] = index % 61;
  const Launch launch{kSaxpy,
                      count / kKernels[kSaxpy].size,
                      {upload(contender, values), y},
                      {std::bit_cast<uint32_t>(2.0f), count}};
  const auto sequence = std::make_shared<Sequence>(contender, std::vector(kRepeats, launch), false);
  return {[=] { sequence->run(); },
          [=, &contender] {
            uint32_t index = 0;
            const uint32_t factor = 2 * kRepeats * sequence->runs;
            return std::ranges::all_of(download<float>(contender, y, count),
                                       [&](float value) { return value == index++ % 61 * factor; });
          },
          3.0 * workload.bytes * kRepeats};
}

// Starts from the plate's slowest mode, which each step only scales by a known factor.
Trial stencil_app(Contender& contender, const Workload& workload) {
  constexpr uint32_t kSize = 512;
  constexpr float kRate = 0.125f;
  constexpr double kAngle = std::numbers::pi / (kSize - 1);
  std::vector<float> plate(kSize * kSize);
  for (uint32_t y = 1; y < kSize - 1; ++y) {
    for (uint32_t x = 1; x < kSize - 1; ++x)
      plate[y * kSize + x] = std::sin(x * kAngle) * std::sin(y * kAngle);
  }
  const std::array buffers = {upload(contender, plate), upload(contender, plate)};
  std::vector<Launch> steps(2 * shrunk(5000, workload));
  for (size_t step = 0; step < steps.size(); ++step) {
    steps[step] = {kHeat,
                   kSize * kSize / kKernels[kHeat].size,
                   {buffers[step % 2], buffers[1 - step % 2]},
                   {std::bit_cast<uint32_t>(kRate), kSize}};
  }
  const auto sequence = std::make_shared<Sequence>(contender, steps, false);
  return {[=] { sequence->run(); },
          [=, &contender] {
            const double scale = std::pow(1 - 4 * kRate * (1 - std::cos(kAngle)),
                                          sequence->runs * sequence->launches.size());
            // Rounding is allowed for as a part of the change, so that doing nothing cannot pass.
            return std::ranges::equal(download<float>(contender, buffers[0], plate.size()), plate,
                                      [&](float now, float start) {
                                        return std::abs(now - start * scale) <
                                               0.02 * (1 - scale) + 1e-6;
                                      });
          },
          static_cast<double>(steps.size())};
}

constexpr auto kCases = std::to_array<Case>({
    {"launch_chain", Measure::kTime, launch_chain, true},
    {"launch_mixed", Measure::kTime, launch_mixed, true},
    {"launch_burst", Measure::kTime, launch_burst, true},
    {"round_trip", Measure::kTime, round_trip},
    {"graph_replay", Measure::kTime, graph_replay},
    {"alloc_free", Measure::kTime, alloc_free},
    {"upload_pageable", Measure::kRate, upload_pageable},
    {"download_pageable", Measure::kRate, download_pageable},
    {"copy_pinned", Measure::kRate, copy_pinned},
    {"saxpy_1gib", Measure::kRate, saxpy},
    {"stencil_app", Measure::kTime, stencil_app},
    {"launch_cpu_time", Measure::kProcessorTime, launch_cpu_time},
});

}  // namespace

std::span<const Case> compared_cases() { return kCases; }

}  // namespace keel::bench

// Kernels that sweep over large arrays.
#include <bit>
#include <cmath>
#include <numbers>

#include "tools/bench/cases.h"

namespace keel::bench {
namespace {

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

// Heat spreads over a square plate. It starts as a sine wave, which each step only scales by a
// known factor. The wave has the same length on every plate, so that a step changes it by more
// than rounding does.
struct Stencil {
  uint32_t size;
  uint64_t step_count;

  Trial operator()(Contender& contender, const Workload& workload) const {
    constexpr float kRate = 0.125f;
    const uint32_t half_waves = size / 512;
    const double angle = half_waves * std::numbers::pi / (size - 1);
    std::vector<double> wave(size);
    for (uint32_t x = 1; x < size - 1; ++x) wave[x] = std::sin(x * angle);
    std::vector<float> plate(size * size);
    for (uint32_t at = 0; at < plate.size(); ++at) plate[at] = wave[at % size] * wave[at / size];

    const std::array buffers = {upload(contender, plate), upload(contender, plate)};
    std::vector<Launch> steps(2 * workload.shrunk(step_count / 2));
    for (size_t step = 0; step < steps.size(); ++step) {
      steps[step] = {kHeat,
                     size * size / kKernels[kHeat].size,
                     {buffers[step % 2], buffers[1 - step % 2]},
                     {std::bit_cast<uint32_t>(kRate), size}};
    }
    const auto sequence = std::make_shared<Sequence>(contender, steps, workload.recorded);
    return {[=] { sequence->run(); },
            [=, &contender] {
              const double scale = std::pow(1 - 4 * kRate * (1 - std::cos(angle)),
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
};

}  // namespace

std::vector<Case> array_cases() {
  return {{"stencil_app", Measure::kTime, Stencil{512, 10'000}, true},
          {"stencil_2048", Measure::kTime, Stencil{2048, 1000}, true},
          {"saxpy_1gib", Measure::kRate, saxpy}};
}

}  // namespace keel::bench

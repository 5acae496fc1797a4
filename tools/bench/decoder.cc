// One step of a small decoder, as when a language model makes a token: 12 layers of 11 launches,
// and then a wait. Every step has the same launches, except for the position that `turn` gets.
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "tools/bench/cases.h"

namespace keel::bench {
namespace {

constexpr uint32_t kWidth = 768;
constexpr uint32_t kLayers = 12;
constexpr uint32_t kMatrices = 4 * kLayers;

// All matrices are different windows on these numbers, which saves making 340 MB of them.
const std::vector<float>& random_numbers() {
  static const std::vector<float> numbers = [] {
    std::vector<float> made(4 * kWidth * kWidth + kMatrices * kWidth);
    std::minstd_rand random(1);
    for (float& number : made) number = std::uniform_real_distribution(-0.05f, 0.05f)(random);
    return made;
  }();
  return numbers;
}

float dot(const float* a, const float* b, uint32_t count) {
  return std::transform_reduce(a, a + count, b, 0.0f);
}

class Decoder {
 public:
  Decoder(Contender& contender, const Workload& workload)
      : contender_(contender),
        recorded_(workload.recorded),
        state_(add_vector(kWidth)),
        step_(contender, describe_step(workload.shrunk(kLayers)), recorded_) {}

  void run_step() {
    // Far from the last position, so that a stale one shows in the result.
    position_ = (position_ + 997) % 6283;
    for (Launch* launch : turns_) launch->values[0] = position_;
    step_.run();
  }

  // Runs two more steps from a known state, on the device and on the host.
  bool agrees_with_the_host() {
    std::vector<float>& expected = vectors_.at(state_);
    std::copy_n(random_numbers().begin(), kWidth, expected.begin());
    contender_.upload(expected.data(), state_, kWidth * sizeof(float));
    for (int step = 0; step < 2; ++step) {
      run_step();
      for (const Launch& launch : step_.launches) run_on_host(launch);
    }
    const float typical = std::sqrt(dot(expected.data(), expected.data(), kWidth) / kWidth);
    return std::ranges::equal(
        download<float>(contender_, state_, kWidth), expected,
        [&](float found, float wanted) { return std::abs(found - wanted) < 0.02f * typical; });
  }

 private:
  BufferId add_vector(uint32_t count) {
    const std::vector<float> start(random_numbers().begin(), random_numbers().begin() + count);
    const BufferId buffer = upload(contender_, start);
    vectors_[buffer] = start;
    return buffer;
  }

  Launch gemv(uint32_t rows, uint32_t columns, BufferId x, BufferId y) {
    const float* weights = &random_numbers()[matrices_.size() * (kWidth - 1)];
    const uint64_t bytes = sizeof(float) * rows * columns;
    const BufferId matrix = contender_.allocate(bytes, false);
    contender_.upload(weights, matrix, bytes);
    matrices_[matrix] = weights;
    return {kGemv, rows / 4, {matrix, x, y}, {columns}};
  }

  std::vector<Launch> describe_step(uint64_t layers) {
    constexpr uint32_t kGroups = kWidth / 256;
    const BufferId narrow = add_vector(kWidth);
    const BufferId wide = add_vector(4 * kWidth);
    const BufferId attended = add_vector(4 * kWidth);
    std::vector<Launch> launches;
    for (uint64_t layer = 0; layer < layers; ++layer) {
      launches.insert(launches.end(), {{kNormalise, 1, {state_, narrow}, {kWidth}},
                                       gemv(3 * kWidth, kWidth, narrow, wide),
                                       {kTurn, 3 * kGroups, {wide}, {0}},
                                       {kNormalise, 1, {wide, attended}, {kWidth}},
                                       gemv(kWidth, kWidth, attended, narrow),
                                       {kAdd, kGroups, {narrow, state_}, {kWidth}},
                                       {kNormalise, 1, {state_, narrow}, {kWidth}},
                                       gemv(4 * kWidth, kWidth, narrow, wide),
                                       {kSquash, 4 * kGroups, {wide}, {4 * kWidth}},
                                       gemv(kWidth, 4 * kWidth, wide, narrow),
                                       {kAdd, kGroups, {narrow, state_}, {kWidth}}});
    }
    return launches;
  }

  std::vector<Launch*> find_turns() {
    std::vector<Launch*> turns;
    for (Launch& launch : step_.launches) {
      if (launch.kernel == kTurn && !recorded_) turns.push_back(&launch);
    }
    return turns;
  }

  void run_on_host(const Launch& launch) {
    const auto vector = [&](int index) { return vectors_.at(launch.buffers[index]).data(); };
    const uint32_t n = launch.values[0];
    if (launch.kernel == kGemv) {
      const float* weights = matrices_.at(launch.buffers[0]);
      for (uint32_t row = 0; row < 4 * launch.groups; ++row)
        vector(2)[row] = dot(weights + row * n, vector(1), n);
      return;
    }
    float* x = vector(0);
    if (launch.kernel == kNormalise) {
      const float scale = 1 / std::sqrt(dot(x, x, n) / n + 1e-5f);
      std::transform(x, x + n, vector(1), [&](float value) { return value * scale; });
    } else if (launch.kernel == kTurn) {
      for (uint32_t i = 0; i < 256 * launch.groups; ++i) x[i] *= std::cos(n * 1e-3f + i);
    } else if (launch.kernel == kSquash) {
      std::transform(x, x + n, x, [](float value) { return std::tanh(value); });
    } else {
      std::transform(x, x + n, vector(1), vector(1), std::plus());
    }
  }

  Contender& contender_;
  const bool recorded_;
  std::map<BufferId, std::vector<float>> vectors_;  // The host's twins of the buffers.
  std::map<BufferId, const float*> matrices_;
  const BufferId state_;
  Sequence step_;
  const std::vector<Launch*> turns_ = find_turns();  // None if recorded: its arguments are fixed.
  uint32_t position_ = 0;
};

Trial decoder_step(Contender& contender, const Workload& workload) {
  const auto decoder = std::make_shared<Decoder>(contender, workload);
  const uint64_t steps = workload.shrunk(20);
  return {[=] {
            for (uint64_t step = 0; step < steps; ++step) decoder->run_step();
          },
          [=] { return decoder->agrees_with_the_host(); }, static_cast<double>(steps)};
}

}  // namespace

std::vector<Case> decoder_cases() {
  return {{.name = "decoder_step",
           .measure = Measure::kTime,
           .prepare = decoder_step,
           .shows_batched = true,
           .needs_nvcc = true}};
}

}  // namespace keel::bench

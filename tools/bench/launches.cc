// Chains of tiny kernels that depend on each other, so that launching is all that takes time.
#include <random>

#include "tools/bench/cases.h"

namespace keel::bench {
namespace {

// The words that the step kernels work on: on the device, and as the host expects them.
class Words {
 public:
  Words(Contender& contender, uint32_t places, uint32_t stride)
      : contender_(contender),
        places_(places),
        stride_(stride),
        expected_(places * stride, 1),
        buffers_{upload(contender, expected_),
                 upload(contender, std::vector(expected_.size(), kFirstInput))} {}

  // Each with one of the first `kernels` step kernels, and with its own value and word.
  std::vector<Launch> random_launches(uint64_t count, uint32_t kernels) {
    std::vector<Launch> launches(count);
    for (Launch& launch : launches) {
      const uint32_t kernel = random_word() % kernels;
      launch = {kernel, 1 + kernel, buffers_, {random_word(), random_word() % places_ * stride_}};
    }
    return launches;
  }

  uint32_t random_word() { return random_(); }

  // Does on the host what the launch will do, when it finds `input` in its second buffer.
  void expect(const Launch& launch, uint32_t input = kFirstInput) {
    uint32_t& word = expected_[launch.values[1]];
    word = word * (3 + 2 * launch.kernel) + input + launch.values[0];
  }

  bool are_as_expected() const {
    return download<uint32_t>(contender_, buffers_[0], expected_.size()) == expected_;
  }

 private:
  static constexpr uint32_t kFirstInput = 2;

  Contender& contender_;
  const uint32_t places_;
  const uint32_t stride_;
  std::vector<uint32_t> expected_;
  const decltype(Launch::buffers) buffers_;
  std::mt19937 random_{1};
};

// A GPU's latency differs from address to address, so each side uses many.
std::shared_ptr<Words> scattered_words(Contender& contender) {
  return std::make_shared<Words>(contender, 64, 1056);
}

struct Chain {
  uint64_t length = 1000;
  uint64_t repeats = 0;  // If any, the chain is run and waited for that often, and not shrunk.
  uint32_t kernels = 1;
  bool new_each_run = false;
  bool always_recorded = false;

  Trial operator()(Contender& contender, const Workload& workload) const {
    const uint64_t count = repeats ? length : workload.shrunk(length);
    const uint64_t waits = repeats ? 1 + workload.shrunk(repeats) : 1;
    const auto words = scattered_words(contender);
    const auto sequence = std::make_shared<Sequence>(
        contender, words->random_launches(count, kernels), always_recorded || workload.recorded);
    return {.run =
                [=] {
                  for (uint64_t wait = 0; wait < waits; ++wait) sequence->run();
                },
            .verify = [=] { return words->are_as_expected(); },
            .amount = static_cast<double>(repeats ? waits : count),
            .set_up =
                [=, *this] {
                  if (new_each_run) sequence->launches = words->random_launches(count, kernels);
                  for (uint64_t wait = 0; wait < waits; ++wait) {
                    for (const Launch& launch : sequence->launches) words->expect(launch);
                  }
                }};
  }
};

Trial upload_launch(Contender& contender, const Workload& workload) {
  const auto words = std::make_shared<Words>(contender, SmallUpload().size(), 1);
  const std::vector<Launch> launches = words->random_launches(workload.shrunk(500), 1);
  const auto uploads = std::make_shared<std::vector<SmallUpload>>(launches.size());
  return {[=, &contender] { contender.run_with_uploads(launches, *uploads); },
          [=] { return words->are_as_expected(); }, static_cast<double>(launches.size()),
          [=] {
            for (size_t index = 0; index < launches.size(); ++index) {
              SmallUpload& contents = (*uploads)[index];
              for (uint32_t& word : contents) word = words->random_word();
              words->expect(launches[index], contents[launches[index].values[1]]);
            }
          }};
}

Trial fill_launch(Contender& contender, const Workload& workload) {
  const auto words = std::make_shared<Words>(contender, kFilledWords, 1);
  const std::vector<Launch> launches = words->random_launches(workload.shrunk(500), 1);
  return {[=, &contender] { contender.run_with_fills(launches); },
          [=] { return words->are_as_expected(); }, static_cast<double>(launches.size()),
          [=] {
            for (const Launch& launch : launches) words->expect(launch, launch.values[0]);
          }};
}

// All launches work on one word, so that any two in the wrong order change the result.
Trial two_queues(Contender& contender, const Workload& workload) {
  const auto words = std::make_shared<Words>(contender, 1, 1);
  const std::vector<Launch> launches = words->random_launches(4 * workload.shrunk(125), 1);
  return {[=, &contender] { contender.run_on_two_queues(launches); },
          [=] { return words->are_as_expected(); }, static_cast<double>(launches.size()),
          [=] {
            for (const Launch& launch : launches) words->expect(launch);
          }};
}

}  // namespace

std::vector<Case> launch_cases() {
  return {
      {"launch_chain", Measure::kTime, Chain{}, true},
      {"launch_new_values", Measure::kTime, Chain{.new_each_run = true}},
      {"launch_mixed", Measure::kTime, Chain{.kernels = 4}, true},
      {"launch_fresh", Measure::kTime, Chain{.kernels = 4, .new_each_run = true}},
      {"launch_burst", Measure::kTime, Chain{.length = 4, .repeats = 250}, true},
      {"round_trip", Measure::kTime, Chain{.length = 1, .repeats = 500}},
      {"graph_replay", Measure::kTime, Chain{.always_recorded = true}},
      {"upload_launch", Measure::kTime, upload_launch},
      {"fill_launch", Measure::kTime, fill_launch},
      {"two_queues", Measure::kTime, two_queues},
      // Long, so that the operating system's account of processor time is fine enough.
      {"launch_cpu_time", Measure::kProcessorTime, Chain{.length = 50'000}},
  };
}

}  // namespace keel::bench

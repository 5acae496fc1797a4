// Allocating and freeing device memory of many sizes.
#include <cmath>
#include <numeric>
#include <random>

#include "tools/bench/cases.h"

namespace keel::bench {
namespace {

Trial alloc_free(Contender& contender, const Workload& workload) {
  std::mt19937 random(1);
  std::vector<uint64_t> sizes(workload.shrunk(200));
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

}  // namespace

std::vector<Case> allocation_cases() { return {{"alloc_free", Measure::kTime, alloc_free}}; }

}  // namespace keel::bench

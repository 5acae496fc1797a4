#include "drivers/cuda/chains.h"

#include <algorithm>
#include <numeric>

namespace keel::cuda {
namespace {

// Building a chain costs about as much as launching its kernels this many times.
constexpr uint32_t kMissesBeforeBuilding = 3;

bool are_mixed(driver::Commands launches) {
  const keel_driver_launch_t& first = launches.front()->launch;
  return std::ranges::any_of(launches, [&](const driver::Command* command) {
    const keel_driver_launch_t& launch = command->launch;
    return launch.kernel != first.kernel || !std::ranges::equal(launch.grid, first.grid);
  });
}

}  // namespace

// Needs a share of the device's `unloads_mutex`.
bool Chains::Chain::rewrite(driver::Commands launches) {
  for (size_t index = 0; graph && index < launches.size(); ++index) {
    if (!graph->rewrite(index, *launches[index])) return false;
  }
  return graph.has_value();
}

// Any failure here is left for the plain launch to meet, which then names the right kernel.
bool Chains::prepare(Chain& chain, driver::Commands launches) {
  const std::shared_lock rewriting(device_.unloads_mutex);
  if (chain.rewrite(launches)) return true;
  chain.graph.reset();
  if (++chain.misses <= kMissesBeforeBuilding) return false;
  chain.misses = 0;
  std::array<uint32_t, kLengths[0]> indices{};
  std::array<keel_driver_node_t, kLengths[0]> nodes{};
  std::iota(indices.begin(), indices.end(), 0);
  for (size_t index = 0; index < launches.size(); ++index) {
    nodes[index] = {launches[index], 0, &indices[index > 0 ? index - 1 : 0], index > 0};
  }
  try {
    chain.graph.emplace(device_, std::span(nodes).first(launches.size()));
  } catch (const base::Failure&) {
    return false;
  }
  return true;
}

Chains::Offer Chains::send(driver::Commands commands, CUstream stream) {
  const size_t plain =
      std::ranges::find_if_not(commands,
                               [](const auto* command) { return is_plain_launch(*command); }) -
      commands.begin();
  const size_t which =
      std::ranges::find_if(kLengths, [&](size_t length) { return length <= plain; }) -
      kLengths.begin();
  if (which == kLengths.size()) return {1, false};
  const driver::Commands launches = commands.first(kLengths[which]);
  if (which == 0 && are_mixed(launches)) return send_halves(launches, stream);
  return {launches.size(), send_whole(chains_[which], launches, stream)};
}

bool Chains::send_whole(Chain& chain, driver::Commands launches, CUstream stream) {
  if (!prepare(chain, launches)) return false;
  chain.graph->launch(stream);
  return true;
}

Chains::Offer Chains::send_halves(driver::Commands launches, CUstream stream) {
  const size_t half = launches.size() / 2;
  half_.launches = launches.subspan(half);
  half_.rewritten = false;
  half_is_free_ = true;
  {
    const auto taken_back = [](Chains* chains) { chains->take_half_back(); };
    const std::unique_ptr<Chains, decltype(taken_back)> at_exit(this);
    if (!send_whole(chains_[1], launches.first(half), stream)) return {launches.size(), false};
  }
  if (!half_.rewritten && !prepare(half_.chain, half_.launches)) return {half, true};
  half_.chain.graph->launch(stream);
  return {launches.size(), true};
}

void Chains::take_half_back() {
  if (half_is_free_.exchange(false)) return;
  const std::lock_guard finished(assistant_mutex_);
}

bool Chains::assist() {
  if (!half_is_free_.load(std::memory_order_relaxed)) return false;
  const std::shared_lock rewriting(device_.unloads_mutex, std::try_to_lock);
  const std::lock_guard lock(assistant_mutex_);
  if (!rewriting || !half_is_free_.exchange(false)) return false;
  const Current current(device_.context());
  half_.rewritten = half_.chain.rewrite(half_.launches);
  return true;
}

void Chains::clear() {
  for (Chain& chain : chains_) chain.graph.reset();
  half_.chain.graph.reset();
}

}  // namespace keel::cuda

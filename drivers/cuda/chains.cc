#include "drivers/cuda/chains.h"

#include <algorithm>

namespace keel::cuda {
namespace {

// Building a chain costs about as much as launching its kernels this many times.
constexpr uint32_t kMissesBeforeBuilding = 3;

bool are_mixed(driver::Commands launches) {
  const keel_driver_launch_t& first = launches.front()->launch;
  return std::ranges::any_of(launches, [&](const driver::Command* command) {
    const keel_driver_launch_t& launch = command->launch;
    return command->type != KEEL_DRIVER_LAUNCH || launch.kernel != first.kernel ||
           !std::ranges::equal(launch.grid, first.grid);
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
bool Chains::prepare(Chain& chain, driver::Commands launches, bool early) {
  const std::shared_lock rewriting(device_.unloads_mutex);
  if (chain.rewrite(launches)) return true;
  chain.graph.reset();
  if (++chain.misses <= kMissesBeforeBuilding) return false;
  chain.misses = 0;
  try {
    chain.graph.emplace(device_, launches, early);
  } catch (const base::Failure&) {
    return false;
  }
  return true;
}

Chains::Offer Chains::send(driver::Commands commands, CUstream stream) {
  size_t plain = 0;
  size_t early = 0;  // Of those, how many lead that can all start early.
  for (; plain < std::min(commands.size(), kLengths[0]); ++plain) {
    const NodeKind kind = node_kind(device_, *commands[plain]);
    if (kind != NodeKind::kKernel && kind != NodeKind::kEarly) break;
    early += kind == NodeKind::kEarly && early == plain;
  }
  const size_t which =
      std::ranges::find_if(kLengths, [&](size_t length) { return length <= plain; }) -
      kLengths.begin();
  if (which == kLengths.size()) return {1, false};
  const driver::Commands launches = commands.first(kLengths[which]);
  const bool all_early = early >= launches.size();
  if (which == 0 && are_mixed(launches)) return send_halves(launches, all_early, stream);
  return {launches.size(), send_whole(which, launches, all_early, stream)};
}

bool Chains::send_whole(size_t which, driver::Commands launches, bool early, CUstream stream) {
  Chain& chain = sets_[early].by_length[which];
  if (!prepare(chain, launches, early)) return false;
  chain.graph->launch(stream);
  return true;
}

Chains::Offer Chains::send_halves(driver::Commands launches, bool early, CUstream stream) {
  const size_t half = launches.size() / 2;
  half_ = {&sets_[early].second_half, launches.subspan(half)};
  half_is_free_ = true;
  {
    const auto taken_back = [](Chains* chains) { chains->take_half_back(); };
    const std::unique_ptr<Chains, decltype(taken_back)> at_exit(this);
    if (!send_whole(1, launches.first(half), early, stream)) return {launches.size(), false};
  }
  if (!half_.rewritten && !prepare(*half_.chain, half_.launches, early)) return {half, true};
  half_.chain->graph->launch(stream);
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
  half_.rewritten = half_.chain->rewrite(half_.launches);
  return true;
}

void Chains::clear() {
  for (Set& set : sets_) {
    for (Chain& chain : set.by_length) chain.graph.reset();
    set.second_half.graph.reset();
  }
}

}  // namespace keel::cuda

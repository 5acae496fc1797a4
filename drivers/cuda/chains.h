// The ready-made graphs that batches of launches travel in.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "drivers/cuda/graph.h"

namespace keel::cuda {

// A kernel in a graph costs the host a tenth, and the device a quarter, of one launched alone, even
// when its node is rewritten each time. So a queue keeps serial graphs of a few lengths.
//
// A node that changes its kernel or shape costs far more, both to rewrite and to launch. A full
// batch of those goes in two halves, so that another thread can rewrite the second meanwhile.
class Chains {
 public:
  explicit Chains(Device& device) : device_(device) {}

  struct Offer {
    size_t count;  // Of the leading commands,
    bool sent;     // which the caller must send one by one if this is false.
  };

  Offer send(driver::Commands commands, CUstream stream);
  // For any thread. Rewrites the second half of a `send` that is under way. False if there is none.
  bool assist();
  void clear();

 private:
  static constexpr std::array<size_t, 7> kLengths = {64, 32, 16, 8, 4, 3, 2};
  static_assert(kLengths[0] == 2 * kLengths[1], "send_halves sends its first half in chains_[1]");

  struct Chain {
    bool rewrite(driver::Commands launches);

    std::optional<BuiltGraph> graph;
    uint32_t misses = 0;
  };

  struct SecondHalf {
    Chain chain;
    driver::Commands launches;
    bool rewritten = false;
  };

  bool prepare(Chain& chain, driver::Commands launches);
  bool send_whole(Chain& chain, driver::Commands launches, CUstream stream);
  Offer send_halves(driver::Commands launches, CUstream stream);
  void take_half_back();

  Device& device_;
  std::array<Chain, kLengths.size()> chains_;

  // Whoever clears `half_is_free_` has `half_`. An assistant does so under the mutex, and holds it
  // until it is done.
  std::atomic<bool> half_is_free_{false};
  std::mutex assistant_mutex_;
  SecondHalf half_;
};

}  // namespace keel::cuda

// The ready-made graphs that carry the batches which do not repeat.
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
  static_assert(kLengths[0] == 2 * kLengths[1], "send_halves sends its first half in by_length[1]");

  struct Chain {
    bool rewrite(driver::Commands launches);

    std::optional<BuiltGraph> graph;
    uint32_t misses = 0;
  };

  // A node that starts early can only be rewritten to a kernel that may, so there are two sets.
  struct Set {
    std::array<Chain, kLengths.size()> by_length;
    Chain second_half;
  };

  struct SecondHalf {
    Chain* chain = nullptr;
    driver::Commands launches;
    bool rewritten = false;
  };

  bool prepare(Chain& chain, driver::Commands launches, bool early);
  bool send_whole(size_t which, driver::Commands launches, bool early, CUstream stream);
  Offer send_halves(driver::Commands launches, bool early, CUstream stream);
  void take_half_back();

  Device& device_;
  std::array<Set, 2> sets_;  // The second starts early.

  // Whoever clears `half_is_free_` has `half_`. An assistant does so under the mutex, and holds it
  // until it is done.
  std::atomic<bool> half_is_free_{false};
  std::mutex assistant_mutex_;
  SecondHalf half_;
};

}  // namespace keel::cuda

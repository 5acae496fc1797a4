// The completion signal of a run of packets or of a DMA copy.
#pragma once

#include <atomic>

#include "drivers/hsa/api.h"

namespace keel::hsa {

// Whatever waits for a marker shares in owning it, since its signal must stay at zero until then.
class Marker {
 public:
  Marker()
      : signal_("create a signal",
                [](auto* out) { return api().hsa_signal_create(1, 0, nullptr, out); }) {}

  hsa_signal_t signal() const { return signal_.get(); }
  void reset() { api().hsa_signal_silent_store_relaxed(signal(), 1); }

  bool finished() const { return api().hsa_signal_load_scacquire(signal()) == 0; }
  bool succeeded() const { return finished() && !abandoned_; }

  // Sleeps until it has finished, or for about `ticks` of the system's clock.
  void wait(uint64_t ticks) const {
    api().hsa_signal_wait_scacquire(signal(), HSA_SIGNAL_CONDITION_EQ, 0, ticks,
                                    HSA_WAIT_STATE_BLOCKED);
  }

  // From now on it cannot succeed, even if it finishes.
  void abandon() { abandoned_ = true; }
  // Stands in for a ring that has stopped.
  void finish() { api().hsa_signal_store_screlease(signal(), 0); }

 private:
  const Owned<hsa_signal_t, &Api::hsa_signal_destroy> signal_;
  std::atomic<bool> abandoned_ = false;
};

}  // namespace keel::hsa

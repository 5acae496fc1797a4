// A driver with no device behind it. It shows Keel's own costs, and lets tests decide when work
// finishes and which calls fail. It is built outside libkeel, and loaded by its path.
#pragma once

#include <atomic>
#include <cstdint>

#include "keel/status.h"

namespace keel::fake {

constexpr uint32_t kBatchSize = 64;
constexpr uint32_t kWindow = 256;

// Exported as "keel_fake_controls".
struct Controls {
  std::atomic<bool> paused{false};     // While set, no batch finishes and a drain blocks.
  std::atomic<bool> compiling{false};  // While set, loading a module blocks.
  std::atomic<int> loads{0};           // That have begun.
  std::atomic<bool> stalled{false};    // While set, a submit blocks.
  std::atomic<int> stalls{0};          // Submits that did.
  // Unless KEEL_OK, what these calls fail with.
  std::atomic<keel_status_t> submit_failure{KEEL_OK};
  std::atomic<keel_status_t> poll_failure{KEEL_OK};

  std::atomic<uint64_t> memory_limit{UINT64_MAX};  // For all its devices together.
  std::atomic<uint64_t> memory_held{0};
  std::atomic<bool> frees_are_slow{false};   // While set, freeing memory takes milliseconds.
  std::atomic<bool> frees_are_stuck{false};  // While set, it blocks.

  std::atomic<int> queues{0};        // That exist.
  std::atomic<int> waits{0};         // Wait commands so far.
  std::atomic<uint64_t> awaited{0};  // The value of the last.
};

}  // namespace keel::fake

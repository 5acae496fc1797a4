// Checks that packets which touch the same bytes are ordered and fenced as HSA requires.
//
// Simulated memory is coherent, so a missing fence changes no result. Instead each finished packet
// is compared with the last ones that touched its bytes. What the host does cannot be seen: it is
// taken to know of every completion that a signal has announced, and then to write its own memory.
//
// The rules for host memory are those that HIP relies on. A GPU does not cache fine-grained memory.
// Other host memory needs an acquire at system scope only if the GPU may still have it cached.
#pragma once

#include <hsa/hsa.h>

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/amd_gpu/footprint.h"

namespace keel::amd_gpu {

// Counts the steps of the whole machine.
using Moment = uint64_t;
inline constexpr Moment kNever = UINT64_MAX;

// Indexed by hsa_fence_scope_t.
using ByScope = std::array<Moment, 3>;

// A packet that has started.
struct Work {
  std::string name() const;

  uint64_t queue = 0;
  uint32_t node = 0;
  bool dma = false;  // DMA engines pass the GPU's caches by.
  uint64_t index = 0;
  uint64_t waited_below = 0;  // It started after the packets of its queue below this index ended.
  Moment horizon = 0;         // It started after whatever was announced before this.
  ByScope acquired = {};      // Its queue's latest acquire fences when it started.
  ByScope released = {kNever, kNever, kNever};
  Moment cache_emptied = 0;  // The latest acquire at system scope on its GPU, when it started.
  Moment ended = 0;
  Moment announced = kNever;
  bool writes_host = false;
};

class History {
 public:
  Moment tick() { return ++now_; }

  // Reports the first conflict between `work` and earlier packets, then remembers its accesses.
  void record(const std::shared_ptr<Work>& work, Footprint& footprint);

  std::map<uint32_t, Moment> caches_emptied;  // By node.

 private:
  enum class Access { kRead, kWrite, kAtomic };

  struct Span {
    const std::byte* end = nullptr;
    // One plain writer, or the atomic ones since; and the readers since.
    std::vector<std::shared_ptr<Work>> writers;
    bool atomic = false;
    std::vector<std::shared_ptr<Work>> readers;
  };
  using Spans = std::map<const std::byte*, Span>;

  void touch(const std::shared_ptr<Work>& work, RangeSet::Range range, Access access);
  void require_fresh_cache(const Work& work, RangeSet::Range range);
  Spans::iterator split(const std::byte* at);

  Moment now_ = 0;
  Spans spans_;
};

// The fences and signals of one queue, as they bear on its packets.
class QueueOrder {
 public:
  QueueOrder(History& history, uint32_t node, bool dma);
  // A destroyed queue has ended for all to see.
  ~QueueOrder();

  // `submitted` is when the packet's doorbell was seen.
  std::shared_ptr<Work> start(Moment submitted, bool barrier_bit);
  // The queue was held until a signal changed.
  void waited();
  void acquire(hsa_fence_scope_t scope);
  void ran(const std::shared_ptr<Work>& work, Footprint& footprint);
  // These two cover `work` and the packets that it waited for.
  void release(const Work& work, hsa_fence_scope_t scope);
  void announce(const Work& work, bool to_host);

 private:
  History& history_;
  Work next_;
  std::array<std::vector<std::shared_ptr<Work>>, 3> unreleased_;
  std::vector<std::shared_ptr<Work>> unannounced_;
};

}  // namespace keel::amd_gpu

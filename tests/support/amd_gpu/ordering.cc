#include "tests/support/amd_gpu/ordering.h"

#include <utility>

#include "tests/support/amd_gpu/report.h"

namespace keel::amd_gpu {
namespace {

const char* scope_name(hsa_fence_scope_t scope) {
  return scope == HSA_FENCE_SCOPE_SYSTEM ? "system" : "agent";
}

bool covers(const Work& later, const Work& earlier) {
  return &later == &earlier || (later.queue == earlier.queue && earlier.index < later.waited_below);
}

bool ordered(const Work& earlier, const Work& later) {
  return covers(later, earlier) || earlier.announced < later.horizon;
}

void require_order(const Work& earlier, const Work& later) {
  if (ordered(earlier, later)) return;
  report("race: ", earlier.name(), " and ", later.name(), " touch the same bytes, and ",
         earlier.queue == later.queue ? "no barrier bit" : "no signal", " orders them");
}

void require_fences(const Work& writer, const Work& later, bool reads) {
  if (&writer == &later) return;
  const hsa_fence_scope_t scope = writer.node == later.node && !writer.dma && !later.dma
                                      ? HSA_FENCE_SCOPE_AGENT
                                      : HSA_FENCE_SCOPE_SYSTEM;
  if (writer.released[scope] == kNever) {
    report("weak fence: ", later.name(), " touches what ", writer.name(),
           " wrote, which needs a release at ", scope_name(scope), " scope");
  }
  // The queues of a GPU share its second cache, so any of them may have made the wider acquire.
  const Moment acquired =
      later.dma ? later.acquired[scope]
                : std::max(later.acquired[scope],
                           std::min(later.acquired[HSA_FENCE_SCOPE_AGENT], later.cache_emptied));
  if (reads && acquired < writer.released[scope]) {
    report("weak fence: ", later.name(), " reads what ", writer.name(),
           " wrote, which needs an acquire at ", scope_name(scope), " scope");
  }
}

}  // namespace

std::string Work::name() const {
  return base::concat("packet ", index, dma ? " of DMA queue " : " of queue ", queue);
}

void History::record(const std::shared_ptr<Work>& work, Footprint& footprint) {
  for (const auto& range : footprint.cached_host_reads.merged()) require_fresh_cache(*work, range);
  for (const auto& range : footprint.reads.merged()) touch(work, range, Access::kRead);
  for (const auto& range : footprint.atomics.merged()) touch(work, range, Access::kAtomic);
  for (const auto& range : footprint.writes.merged()) touch(work, range, Access::kWrite);
}

void History::require_fresh_cache(const Work& work, RangeSet::Range range) {
  for (auto entry = split(range.begin); entry != spans_.end() && entry->first < range.end;
       ++entry) {
    for (const auto* users : {&entry->second.writers, &entry->second.readers}) {
      for (const auto& earlier : *users) {
        if (earlier->dma || earlier->node != work.node || earlier->ended < work.cache_emptied ||
            earlier->announced > work.horizon) {
          continue;
        }
        report("weak fence: ", work.name(), " reads host memory that ", earlier->name(),
               " left in the cache, which needs an acquire at system scope");
      }
    }
  }
}

// Returns the first span at or after `at`, having cut the one that straddles it.
History::Spans::iterator History::split(const std::byte* at) {
  const auto next = spans_.lower_bound(at);
  if (next == spans_.begin()) return next;
  Span& before = std::prev(next)->second;
  if (before.end <= at) return next;
  const auto tail = spans_.emplace_hint(next, at, before);
  before.end = at;
  return tail;
}

void History::touch(const std::shared_ptr<Work>& work, RangeSet::Range range, Access access) {
  // Whatever must follow `work` then follows the entries that it replaces, too.
  const auto join = [&](std::vector<std::shared_ptr<Work>>& list) {
    std::erase_if(list, [&](const auto& other) { return covers(*work, *other); });
    if (list.size() >= 16) {
      std::erase_if(list, [&](const auto& other) { return ordered(*other, *work); });
    }
    list.push_back(work);
  };
  split(range.end);
  auto entry = split(range.begin);
  for (const std::byte* at = range.begin; at < range.end; at = (entry++)->second.end) {
    if (entry == spans_.end() || entry->first != at) {
      const std::byte* end = entry == spans_.end() ? range.end : std::min(range.end, entry->first);
      entry = spans_.emplace_hint(entry, at, Span{end});
    }
    Span& span = entry->second;
    if (access != Access::kAtomic || !span.atomic) {
      for (const auto& writer : span.writers) {
        require_order(*writer, *work);
        require_fences(*writer, *work, access != Access::kWrite);
      }
    }
    if (access == Access::kRead) {
      join(span.readers);
      continue;
    }
    for (const auto& reader : span.readers) require_order(*reader, *work);
    span.readers.clear();
    if (!std::exchange(span.atomic, access == Access::kAtomic)) span.writers.clear();
    join(span.writers);
  }
  if (access == Access::kWrite) {
    spans_.erase(spans_.find(range.begin), entry);
    spans_.emplace_hint(entry, range.begin, Span{range.end, {work}});
  }
}

QueueOrder::QueueOrder(History& history, uint32_t node, bool dma)
    : history_(history), next_{.queue = history.tick(), .node = node, .dma = dma} {}

QueueOrder::~QueueOrder() {
  next_.waited_below = next_.index;
  release(next_, HSA_FENCE_SCOPE_SYSTEM);
  for (const auto& work : unannounced_) work->announced = history_.tick();
}

std::shared_ptr<Work> QueueOrder::start(Moment submitted, bool barrier_bit) {
  next_.horizon = std::max(next_.horizon, submitted);
  if (barrier_bit) next_.waited_below = next_.index;
  next_.cache_emptied = history_.caches_emptied[next_.node];
  auto work = std::make_shared<Work>(next_);
  ++next_.index;
  return work;
}

void QueueOrder::waited() { next_.horizon = history_.tick(); }

void QueueOrder::acquire(hsa_fence_scope_t scope) {
  std::fill_n(next_.acquired.begin(), scope + 1, history_.tick());
  if (scope == HSA_FENCE_SCOPE_SYSTEM && !next_.dma) {
    history_.caches_emptied[next_.node] = history_.tick();
  }
}

void QueueOrder::ran(const std::shared_ptr<Work>& work, Footprint& footprint) {
  work->ended = history_.tick();
  work->writes_host = footprint.writes_host;
  history_.record(work, footprint);
  unreleased_[HSA_FENCE_SCOPE_AGENT].push_back(work);
  unreleased_[HSA_FENCE_SCOPE_SYSTEM].push_back(work);
  unannounced_.push_back(work);
}

void QueueOrder::release(const Work& work, hsa_fence_scope_t scope) {
  const Moment now = history_.tick();
  for (int level = HSA_FENCE_SCOPE_AGENT; level <= scope; ++level) {
    std::erase_if(unreleased_[level], [&](const auto& earlier) {
      if (covers(work, *earlier)) earlier->released[level] = now;
      return covers(work, *earlier);
    });
  }
}

void QueueOrder::announce(const Work& work, bool to_host) {
  for (const auto& earlier : unreleased_[HSA_FENCE_SCOPE_SYSTEM]) {
    if (to_host && earlier->writes_host && covers(work, *earlier)) {
      report("weak fence: ", work.name(), " signals the host, but what ", earlier->name(),
             " wrote to host memory needs a release at system scope");
    }
  }
  const Moment now = history_.tick();
  std::erase_if(unannounced_, [&](const auto& earlier) {
    if (covers(work, *earlier)) earlier->announced = now;
    return covers(work, *earlier);
  });
}

}  // namespace keel::amd_gpu

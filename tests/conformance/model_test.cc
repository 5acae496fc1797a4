// Random programs over several queues, devices and threads, against a sequential model.
// KEEL_MODEL_OPERATIONS and KEEL_MODEL_SEED set a longer or another run.
#include <cstdlib>
#include <deque>
#include <future>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text ? std::stoull(text) : otherwise;
}

struct Lane {
  Device device;
  Kernel stirrer;
  Queue queue;
};

// One thread's program. Its buffers are its own, and its queues are shared with the other threads.
class Actor {
 public:
  Actor(const std::vector<Lane>& lanes, uint64_t seed) : lanes_(lanes), random_(seed), cells_(12) {
    for (Cell& cell : cells_) renew(cell);
  }

  // Gives the first difference from the model.
  testing::AssertionResult run(uint64_t operations) {
    while (operations_ < operations) {
      Cell& cell = any(cells_);
      const uint32_t choice = random_() % 100;
      if (choice < 50) {
        launch_some(cell);
      } else if (choice < 70) {
        copy_between(any(cells_), cell);
      } else if (choice < 78) {
        fill_part(cell);
      } else if (choice < 84) {
        replay(cell);
      } else if (choice < 88) {
        renew(cell);
      } else if (choice < 92) {
        hold_behind_a_gate(cell);
      } else if (choice < 97) {
        download_later(cell);
      } else if (auto result = settle(); !result) {
        return result;
      }
    }
    for (Cell& cell : cells_) download_later(cell);
    return settle();
  }

 private:
  struct Cell {
    const Lane* home = nullptr;
    Buffer buffer;
    Words model;
    Signal signal;  // With `point`, the end of its last use.
    uint64_t point = 0;
  };

  struct Download {
    Words actual;
    Words expected;
    Signal signal;
    uint64_t point;
  };

  template <typename Items>
  decltype(std::declval<Items&>()[0]) any(Items& items) {
    return items[random_() % items.size()];
  }

  // Some queue of the cell's device, after the cell's last use.
  const Queue& queue_for(Cell& cell) {
    const Lane* lane = &any(lanes_);
    if (lane->device.get() != cell.home->device.get()) lane = cell.home;
    follow(lane->queue, cell);
    return lane->queue;
  }

  void follow(const Queue& queue, const Cell& cell) {
    if (cell.signal.get() == keel_queue_timeline(queue.get())) return;
    queue.wait(cell.signal, cell.point);
    ++operations_;
  }

  void used(Cell& cell, const Queue& queue, uint64_t point) {
    const bool by_timeline = random_() % 8 != 0;
    cell.signal = by_timeline ? queue.timeline() : Signal::create();
    cell.point = by_timeline ? point : 1;
    if (!by_timeline) queue.signal(cell.signal, 1);
    operations_ += by_timeline ? 1 : 2;
  }

  // Lets go of the old buffer, whatever still uses it.
  void renew(Cell& cell) {
    cell.home = &any(lanes_);
    const Queue& queue = cell.home->queue;
    cell.model.assign(random_() % 50 == 0 ? 20'000 : 1 + random_() % 300, random_());
    const bool pinned = random_() % 3 == 0 && cell.home->device.has("pinned_in_kernels");
    const keel_memory_kind_t kind = pinned ? KEEL_MEMORY_PINNED : KEEL_MEMORY_DEVICE;
    cell.buffer = random_() % 2 ? queue.allocate(4 * cell.model.size(), kind)
                                : cell.home->device.allocate(4 * cell.model.size(), kind);
    used(cell, queue, queue.fill(cell.buffer, cell.model[0]));
  }

  void launch_some(Cell& cell) {
    const Queue& queue = queue_for(cell);
    uint64_t point = 0;
    for (int count = cell.model.size() > 300 ? 1 : 1 + random_() % 24; count > 0;
         --count, ++operations_) {
      const uint32_t value = random_();
      point = stir(queue, cell.home->stirrer, cell.buffer, value);
      cell.model = stirred(std::move(cell.model), {value});
    }
    --operations_;
    used(cell, queue, point);
  }

  void copy_between(Cell& from, Cell& to) {
    if (&from == &to) return;
    const Queue& queue = any(lanes_).queue;
    const size_t count = 1 + random_() % std::min(from.model.size(), to.model.size());
    const size_t start = random_() % (to.model.size() - count + 1);
    follow(queue, from);
    follow(queue, to);
    const Buffer target = to.buffer.view(4 * start, 4 * count);
    keel_copy_t desc = copy(from.buffer, target, 4 * count);
    // Pinned memory may also be named as plain memory, which the copy does not keep alive.
    const auto plain = [&](const Buffer& buffer) {
      return random_() % 2 ? buffer.info().host_pointer : nullptr;
    };
    desc.source_memory = plain(from.buffer);
    if (desc.source_memory) desc.source = nullptr;
    desc.target_memory = plain(target);
    if (desc.target_memory) desc.target = nullptr;
    const uint64_t point = queue.enqueue(desc);
    if (!desc.source)
      check(keel_buffer_retain_until(from.buffer.get(), queue.timeline().get(), point));
    if (!desc.target) check(keel_buffer_retain_until(target.get(), queue.timeline().get(), point));
    used(to, queue, point);
    from.signal = to.signal;
    from.point = to.point;
    std::copy_n(from.model.begin(), count, to.model.begin() + start);
  }

  void fill_part(Cell& cell) {
    const Queue& queue = queue_for(cell);
    const size_t start = random_() % cell.model.size();
    const uint32_t value = random_();
    used(cell, queue,
         queue.fill(cell.buffer.view(4 * start, cell.buffer.size() - 4 * start), value));
    std::fill(cell.model.begin() + start, cell.model.end(), value);
  }

  void replay(Cell& cell) {
    const Queue& queue = queue_for(cell);
    const Graph graph = cell.home->device.create_graph();
    const uint32_t count = cell.model.size();
    const uint32_t value = random_();
    graph.add(launch(cell.home->stirrer, groups(count), 64, {cell.buffer, 1u, count}));
    graph.add(launch(cell.home->stirrer, groups(count), 64, {cell.buffer, 2u, count}), {0});
    queue.replay(graph);
    graph.update(1, launch(cell.home->stirrer, groups(count), 64, {cell.buffer, value, count}));
    used(cell, queue, queue.replay(graph));
    cell.model = stirred(std::move(cell.model), {1, 2, 1, value});
  }

  // The wait is enqueued before what ends it.
  void hold_behind_a_gate(Cell& cell) {
    const Queue& queue = queue_for(cell);
    const Signal gate = Signal::create();
    used(cell, queue, queue.wait(gate, 1));
    launch_some(cell);
    if (random_() % 2) {
      follow(queue, cell);
      used(cell, queue, queue.call([] {}));
    }
    gate.raise(1);
  }

  void download_later(Cell& cell) {
    const Queue& queue = queue_for(cell);
    Download& download = downloads_.emplace_back(Words(cell.model.size(), kPoison), cell.model);
    used(cell, queue, queue.copy(cell.buffer, download.actual.data(), cell.buffer.size()));
    download.signal = cell.signal;
    download.point = cell.point;
  }

  testing::AssertionResult settle() {
    for (const Download& download : downloads_) download.signal.wait(download.point, kPatience);
    for (; !downloads_.empty(); downloads_.pop_front()) {
      if (auto result = same(downloads_.front().actual, downloads_.front().expected); !result) {
        return result << " before operation " << operations_;
      }
    }
    return testing::AssertionSuccess();
  }

  const std::vector<Lane>& lanes_;
  std::mt19937 random_;
  std::vector<Cell> cells_;
  std::deque<Download> downloads_;
  uint64_t operations_ = 0;
};

TEST(AllDevices, RandomProgramsMatchASequentialModelAndLeakNothing) {
  constexpr int kThreads = 3;
  const uint64_t operations = setting("KEEL_MODEL_OPERATIONS", 9000);
  const uint64_t seed = setting("KEEL_MODEL_SEED", 1);
  const auto used_bytes = [] {
    uint64_t bytes = 0;
    for (const Device& device : instance().devices()) {
      device.trim();
      bytes += device.pool_statistics().used_bytes;
    }
    return bytes;
  };
  const uint64_t before = used_bytes();
  {
    std::vector<Lane> lanes;
    for (const Device& device : instance().devices()) {
      const Kernel stirrer = load_kernel(device, "stir");
      for (const uint32_t flags : {0u, 0u, uint32_t{KEEL_QUEUE_UNBATCHED}})
        lanes.push_back({device, stirrer, device.create_queue(flags)});
    }
    std::vector<std::future<testing::AssertionResult>> threads(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::async(std::launch::async, [&, thread] {
        return Actor(lanes, seed * kThreads + thread).run(operations / kThreads);
      });
    }
    for (auto& thread : threads) EXPECT_TRUE(thread.get()) << "with the seed " << seed;
    for (const Lane& lane : lanes) lane.queue.finish(kPatience);
  }
  EXPECT_LE(used_bytes(), before);
  EXPECT_EQ(take_validation_messages(), "");
}

}  // namespace
}  // namespace keel::conformance

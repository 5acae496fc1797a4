// Random programs over several queues, devices and threads, against a sequential model.
// Some programs never repeat. Others repeat a sequence, as applications do, which a queue may
// notice and remember.
//
//   KEEL_MODEL_OPERATIONS  makes a run longer or shorter
//   KEEL_MODEL_SEED        gives another run
//   KEEL_MODEL_SECONDS     makes each test go on with the next seeds for that long
//   KEEL_DRIVERS           such as "cuda", tests one driver alone
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <future>

#include "tests/conformance/modelled_queue.h"
#include "tests/conformance/real_gpu.h"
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

// One thread's repeating programs, on a queue of its own.
class Repeater {
 public:
  Repeater(const Device& device, uint64_t seed)
      : subject_(device, load_steps(device)), random_(seed) {}

  // Gives the first difference from the model.
  testing::AssertionResult run(uint64_t steps) {
    for (int program = 0; steps_run_ < steps; ++program) {
      // Now and then the last program comes again, or one from long ago.
      if (programs_.empty() || !one_in(4)) programs_.push_back(random_program());
      const size_t chosen = one_in(4) ? random_() % programs_.size() : programs_.size() - 1;
      repeat(programs_[chosen], steps);
      subject_.finish();
      if (auto result = subject_.ends_in(subject_.model()); !result)
        return result << " after program " << program << " on " << subject_.device.id();
    }
    return testing::AssertionSuccess();
  }

 private:
  using Program = std::vector<Step>;

  bool one_in(uint32_t cases) { return random_() % cases == 0; }

  // From 2 to 300 steps, mostly plain launches. Each program has only some of the other kinds,
  // so that there are long runs with nothing that ends a batch.
  Program random_program() {
    std::vector<Step::Kind> others;
    const uint32_t rarity = 1 << random_() % 4;
    for (int kind = Step::kMix + 1; kind < Step::kKinds; ++kind) {
      if (one_in(rarity)) others.push_back(Step::Kind(kind));
    }
    const uint32_t spacing = 1 << random_() % 5;
    Program program(std::lround(2 * std::pow(150, std::uniform_real_distribution()(random_))));
    for (Step& step : program) {
      const Step::Kind plain = one_in(2) ? Step::kStir : Step::kMix;
      const bool other = !others.empty() && one_in(spacing);
      step = random_step(random_, other ? others[random_() % others.size()] : plain);
    }
    return program;
  }

  void repeat(Program& program, uint64_t most_steps) {
    const bool waits = one_in(2);
    const Signal gate = Signal::create();
    if (!waits && one_in(2)) subject_.queue.wait(gate, 1);
    // The steps at multiples of this get a new value in each repeat. Zero: none does.
    const uint32_t changing = std::array{0, 0, 1, 3, 11}[random_() % 5];
    const uint32_t repeats = 4 + random_() % 37;
    for (uint32_t done = 0; done < repeats && (done < 4 || steps_run_ < most_steps); ++done) {
      for (size_t index = 0; changing && index < program.size(); index += changing)
        program[index].value = random_();
      for (const Step& step : one_in(8) ? with_deviation(program) : program) subject_.run(step);
      steps_run_ += program.size();
      if (waits) subject_.finish();
      if (one_in(12)) renew_a_cell();
      if (one_in(60)) subject_.renew_module();
    }
    gate.raise(1);
  }

  Program with_deviation(Program program) {
    const auto place = program.begin() + random_() % program.size();
    const Step other = random_step(random_, Step::Kind(random_() % Step::kKinds));
    switch (random_() % 7) {
      case 0:
        program.insert(place, other);
        break;
      case 1:
        program.erase(place);
        break;
      case 2:
        program.erase(place, program.end());
        break;
      case 3:
        place->kind = other.kind;
        break;
      case 4:
        place->shape = other.shape;
        break;
      case 5:
        place->value = other.value;
        break;
      default:
        std::swap(place->to, place->from);
    }
    return program;
  }

  void renew_a_cell() {
    const bool pinned = one_in(4) && subject_.device.has("pinned_in_kernels");
    subject_.renew_cell(random_() % ModelledQueue::kCells,
                        pinned ? KEEL_MEMORY_PINNED : KEEL_MEMORY_DEVICE);
  }

  ModelledQueue subject_;
  std::mt19937 random_;
  std::vector<Program> programs_;
  uint64_t steps_run_ = 0;
};

using Threads = std::vector<std::future<testing::AssertionResult>>;

uint64_t used_bytes() {
  uint64_t bytes = 0;
  for (const Device& device : instance().devices()) {
    device.trim();
    bytes += device.pool_statistics().used_bytes;
  }
  return bytes;
}

// Calls `test(seed, operations)` for each seed that the variables ask for, and looks for leaks.
void for_each_seed(const std::function<void(uint64_t seed, uint64_t operations)>& test) {
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::seconds(setting("KEEL_MODEL_SECONDS", 0));
  const uint64_t before = used_bytes();
  uint64_t seed = setting("KEEL_MODEL_SEED", 1);
  do {
    SCOPED_TRACE("with the seed " + std::to_string(seed));
    test(seed++, setting("KEEL_MODEL_OPERATIONS", 9000));
    // A Keel thread may be the last to let go of a queue, and so of the queue's own memory.
    EXPECT_TRUE(eventually([&] { return used_bytes() <= before; }))
        << used_bytes() - before << " bytes have leaked";
    EXPECT_EQ(take_validation_messages(), "");
  } while (!testing::Test::HasFailure() && std::chrono::steady_clock::now() < end);
}

TEST(AllDevices, RandomProgramsMatchASequentialModelAndLeakNothing) {
  for_each_seed([](uint64_t seed, uint64_t operations) {
    constexpr int kThreads = 3;
    std::vector<Lane> lanes;
    for (const Device& device : instance().devices()) {
      const Kernel stirrer = load_kernel(device, "stir");
      for (const uint32_t flags : {0u, 0u, uint32_t{KEEL_QUEUE_UNBATCHED}})
        lanes.push_back({device, stirrer, device.create_queue(flags)});
    }
    Threads threads(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::async(std::launch::async, [&, thread] {
        return Actor(lanes, seed * kThreads + thread).run(operations / kThreads);
      });
    }
    for (auto& thread : threads) EXPECT_TRUE(thread.get());
    for (const Lane& lane : lanes) lane.queue.finish(kPatience);
  });
}

TEST(AllDevices, RepeatingProgramsMatchASequentialModelAndLeakNothing) {
  for_each_seed([](uint64_t seed, uint64_t operations) {
    constexpr int kThreads = 2;
    for (const Device& device : instance().devices()) {
      const uint64_t steps = is_real_gpu(device) ? 2 * operations : operations / 6;
      Threads threads(kThreads);
      for (int thread = 0; thread < kThreads; ++thread) {
        threads[thread] = std::async(std::launch::async, [&, thread] {
          return Repeater(device, seed * kThreads + thread).run(steps);
        });
      }
      for (auto& thread : threads) EXPECT_TRUE(thread.get());
    }
  });
}

}  // namespace
}  // namespace keel::conformance

// A pool on memory that does not exist. Its only clock is its sweeps, which the test calls.
#include "runtime/memory/pool.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "base/arithmetic.h"

struct keel_driver_memory_t {
  uint64_t size;
};

namespace keel::runtime {
namespace {

using base::kGibibyte;
using base::kMebibyte;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Hands out addresses, and never the same one twice.
struct TestSource final : PoolSource {
  keel_driver_memory_t* take(keel_memory_kind_t, uint64_t size,
                             keel_driver_memory_info_t& info) override {
    if (is_full) fail(KEEL_ERROR_OUT_OF_MEMORY, "the source is full");
    info = {.size = size, .device_address = std::exchange(next_address, next_address + size)};
    held += size;
    ++takes;
    return new keel_driver_memory_t{size};
  }

  void give_back(keel_driver_memory_t* memory) noexcept override {
    held -= memory->size;
    delete memory;
  }

  void request_shrink() noexcept override { wants_shrink = true; }
  void request_sweep() noexcept override { wants_sweep = true; }

  uint64_t next_address = 4096;
  std::atomic<uint64_t> held = 0;
  int takes = 0;
  bool is_full = false;
  bool wants_shrink = false;
  bool wants_sweep = false;
};

constexpr PoolSettings kSettings{.device_id = "test:0",
                                 .kind = KEEL_MEMORY_DEVICE,
                                 .total_memory = 16 * kGibibyte,
                                 .max_allocation = 8 * kGibibyte,
                                 .can_suballocate = true};

class PoolTest : public testing::Test {
 protected:
  void TearDown() override {
    base::poll_until(kNever, [&] { return workers.join_if_idle(); });
    pool.trim(0);
    EXPECT_EQ(source.held, 0);
    EXPECT_EQ(pool.statistics().held_bytes, 0);
  }

  TestSource source;
  base::Workers workers;
  base::Reaper reaper{workers};
  Pool pool{source, reaper, kSettings};
};

TEST_F(PoolTest, LiveAllocationsNeverOverlapAndWasteAtMostAQuarter) {
  std::mt19937_64 random(1);
  std::map<uint64_t, std::pair<uint64_t, Ref<Allocation>>> live;  // By address, with the end.
  for (int step = 0; step < 5000; ++step) {
    if (live.size() > 100) live.erase(std::next(live.begin(), random() % live.size()));
    const uint64_t size = 1 + random() % (uint64_t{2} << random() % 26);
    const uint64_t used = pool.statistics().used_bytes;
    Ref<Allocation> allocation = pool.allocate(size);
    ASSERT_LE(pool.statistics().used_bytes - used, size + size / 4 + 256);
    const uint64_t start = allocation->address;
    ASSERT_EQ(start % 256, 0);
    const auto after = live.lower_bound(start);
    ASSERT_TRUE(after == live.end() || start + size <= after->first);
    ASSERT_TRUE(after == live.begin() || std::prev(after)->second.first <= start);
    live[start] = {start + size, std::move(allocation)};
  }
}

TEST_F(PoolTest, SmallAllocationsShareSlabsUnlessTheDeviceCannotSuballocate) {
  PoolSettings settings = kSettings;
  settings.can_suballocate = false;
  Pool whole(source, reaper, settings);
  for (const auto& [each, takes] : {std::pair(&pool, 1), {&whole, 101}}) {
    std::vector<Ref<Allocation>> live(100);
    for (Ref<Allocation>& allocation : live) allocation = each->allocate(100);
    EXPECT_EQ(source.takes, takes);
  }
  whole.trim(0);
}

TEST_F(PoolTest, MemoryThatAQueueStillUsesGoesOnlyToThatQueue) {
  const Ref<Allocation> in_use = pool.allocate(2 * kMebibyte, 7);
  in_use->note_released();
  const Ref<Allocation> for_the_host = pool.allocate(2 * kMebibyte);
  const Ref<Allocation> for_another = pool.allocate(2 * kMebibyte, 8);
  EXPECT_EQ(source.takes, 3);
  EXPECT_EQ(pool.allocate(2 * kMebibyte, 7).get(), in_use.get());

  in_use->note_released();
  in_use->note_use_by(8);
  EXPECT_NE(pool.allocate(2 * kMebibyte, 7).get(), in_use.get());
}

TEST_F(PoolTest, SecondSweepFreesWhatWasNotUsedSinceTheFirst) {
  pool.allocate(2 * kMebibyte);
  pool.allocate(8 * kMebibyte);
  EXPECT_TRUE(source.wants_sweep);
  pool.sweep();
  EXPECT_EQ(source.held, 10 * kMebibyte);
  pool.allocate(8 * kMebibyte);
  pool.sweep();
  EXPECT_EQ(source.held, 8 * kMebibyte);
  source.wants_sweep = false;
  pool.sweep();
  EXPECT_EQ(source.held, 0);
  EXPECT_FALSE(source.wants_sweep);
}

TEST_F(PoolTest, SweepsKeepMemoryThatIsCostlyToFree) {
  PoolSettings settings = kSettings;
  settings.frees_are_costly = true;
  Pool costly(source, reaper, settings);
  costly.allocate(8 * kMebibyte);
  for (int count = 0; count < 3; ++count) costly.sweep();
  EXPECT_EQ(source.held, 8 * kMebibyte);
  costly.trim(0);
}

TEST_F(PoolTest, IdleMemoryOverAGibibyteGoesBackUnlessALoopNeedsIt) {
  pool.allocate(512 * kMebibyte);
  EXPECT_FALSE(source.wants_shrink);
  for (int round = 0; round < 10; ++round) {
    pool.allocate(3 * kGibibyte);
    if (std::exchange(source.wants_shrink, false)) pool.shrink();
    EXPECT_EQ(source.held, round == 0 ? 0 : 3 * kGibibyte);
  }
  EXPECT_EQ(source.takes, 3);
}

TEST_F(PoolTest, TakesNoMoreThanIsAskedForWhenMemoryIsShort) {
  Ref<Allocation> exact = pool.allocate(kMebibyte + 256, kNoQueue, true);
  EXPECT_EQ(source.held, kMebibyte + 256);
  exact = {};
  EXPECT_EQ(pool.statistics().used_bytes, 0);
  reaper.flush();
  EXPECT_EQ(source.held, 0);
}

TEST_F(PoolTest, RefusalsNameTheirCauseAndChangeNothing) {
  const Ref<Allocation> live = pool.allocate(8 * kGibibyte);
  const Ref<Allocation> more = pool.allocate(4 * kGibibyte);
  EXPECT_THAT([&] { pool.check_size(9 * kGibibyte); },
              ThrowsMessage<Failure>(HasSubstr("more than the largest allocation")));
  EXPECT_THAT([&] { pool.allocate(5 * kGibibyte); },
              ThrowsMessage<Failure>(HasSubstr("would not fit in the device's")));
  source.is_full = true;
  EXPECT_THAT([&] { pool.allocate(kGibibyte); },
              ThrowsMessage<Failure>(HasSubstr("the source is full. That was for")));
  pool.set_limit(12 * kGibibyte);
  EXPECT_THAT([&] { pool.allocate(1); }, ThrowsMessage<Failure>(HasSubstr("the pool's limit")));
  EXPECT_EQ(pool.statistics().held_bytes, 12 * kGibibyte);
  EXPECT_EQ(pool.statistics().used_bytes, 12 * kGibibyte);
}

}  // namespace
}  // namespace keel::runtime

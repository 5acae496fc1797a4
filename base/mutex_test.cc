#include "base/mutex.h"

#include <gtest/gtest.h>

#include <thread>

namespace keel::base {
namespace {

constexpr LockRank kOuter{1, "outer"};
constexpr LockRank kInner{2, "inner"};

class LockOrder : public testing::Test {
 protected:
  void SetUp() override { lock_order::checked = true; }

  Mutex<kOuter> outer;
  Mutex<kInner, SpinLock> inner;
};

TEST_F(LockOrder, TakingAnOuterLockUnderAnInnerOneAborts) {
  {
    const std::lock_guard first(outer);
    const std::lock_guard second(inner);
  }
  const std::lock_guard first(inner);
  EXPECT_DEATH(outer.lock(), "\"outer\" is taken while \"inner\" is held");
}

TEST_F(LockOrder, TwoLocksOfOneRankCannotBeHeldTogether) {
  Mutex<kOuter> other;
  const std::lock_guard first(outer);
  EXPECT_DEATH(other.lock(), "\"outer\" is taken while \"outer\" is held");
}

TEST_F(LockOrder, TryLockMayComeInAnyOrderAndCountsAsHeld) {
  const std::unique_lock first(inner, std::try_to_lock);
  ASSERT_TRUE(first.owns_lock());
  EXPECT_DEATH(outer.lock(), "wrong order");
  EXPECT_TRUE(std::unique_lock(outer, std::try_to_lock).owns_lock());
}

TEST_F(LockOrder, AnotherThreadsLocksDoNotCount) {
  const std::lock_guard first(inner);
  bool ran = false;
  std::thread([&] {
    const std::lock_guard second(outer);
    ran = true;
  }).join();
  EXPECT_TRUE(ran);
}

}  // namespace
}  // namespace keel::base

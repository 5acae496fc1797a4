#include "drivers/vulkan/engines.h"

#include <gtest/gtest.h>

namespace keel::vulkan {
namespace {

TEST(Engines, QueueLeavesItsEngineOnlyIfAnotherQueueIsBusyThere) {
  Engines engines(4);
  EXPECT_EQ(&claim_engine(engines, false, &engines[1]), &engines[1]);
  EXPECT_EQ(&claim_engine(engines, false, &engines[1]), &engines[0]);
  EXPECT_EQ(&claim_engine(engines, false, nullptr), &engines[2]);
  // The last is kept for the high priority, even when all others are busy.
  EXPECT_EQ(&claim_engine(engines, false, nullptr), &engines[0]);
  EXPECT_EQ(&claim_engine(engines, true, nullptr), &engines[3]);
}

TEST(Engines, OnlyEngineServesBothPriorities) {
  Engines engines(1);
  for (const bool urgent : {false, true})
    EXPECT_EQ(&claim_engine(engines, urgent, nullptr), &engines[0]);
  EXPECT_EQ(engines[0].busy_queues, 2);
}

}  // namespace
}  // namespace keel::vulkan

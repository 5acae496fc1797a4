#include "tests/support/scoped_variable.h"

#include <gtest/gtest.h>

namespace keel {
namespace {

TEST(ScopedVariable, RestoresTheOldValueOrItsAbsence) {
  constexpr const char* kName = "SCOPED_VARIABLE_TEST";
  {
    const ScopedVariable outer(kName, "outer");
    {
      const ScopedVariable inner(kName, "inner");
      EXPECT_STREQ(std::getenv(kName), "inner");
    }
    EXPECT_STREQ(std::getenv(kName), "outer");
  }
  EXPECT_EQ(std::getenv(kName), nullptr);
}

}  // namespace
}  // namespace keel

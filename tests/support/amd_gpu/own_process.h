// ROCr starts once in a process, and a lost GPU stays lost. So some tests need their own.
#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <initializer_list>
#include <utility>

namespace keel::amd_gpu {

using Environment = std::initializer_list<std::pair<const char*, const char*>>;

// Runs `body` in a new process, which must pass its checks and exit in the normal way. That process
// runs the calling test from its start, so nothing before this call may start ROCr.
inline void in_own_process(Environment environment, const std::function<void()>& body) {
  const auto run = [&] {
    for (const auto& [name, value] : environment) setenv(name, value, 1);
    body();
    const testing::TestResult& result =
        *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int index = 0; index < result.total_part_count(); ++index) {
      const testing::TestPartResult& part = result.GetTestPartResult(index);
      std::fprintf(stderr, "line %d: %s\n", part.line_number(), part.message());
    }
    std::exit(result.Failed());
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace keel::amd_gpu

// A GoogleMock matcher for calls that throw keel::Error.
#pragma once

#include <gmock/gmock.h>

#include "keel/keel.hpp"

namespace keel {

// Matches a call that fails with `status`, and whose message contains each of `texts`.
auto FailsWith(keel_status_t status, const auto&... texts) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::status, status),
                     testing::Property(&Error::what, testing::HasSubstr(texts))...));
}

}  // namespace keel

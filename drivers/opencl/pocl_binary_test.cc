#include "drivers/opencl/pocl_binary.h"

#include <gtest/gtest.h>

#include <vector>

namespace keel::opencl {
namespace {

// With one file and two kernels. PoCL 4 added the size of the variables to the header.
std::vector<uint8_t> binary(bool of_pocl_4) {
  std::vector<uint8_t> bytes = {'p', 'o', 'c', 'l', 'b', 'i', 'n', 0};
  const auto add = [&](uint64_t value, size_t size) {
    for (; size > 0; --size, value >>= 8) bytes.push_back(value);
  };
  add(0xd1ce, 8);
  add(of_pocl_4 ? 11 : 9, 4);
  add(2, 4);
  add(uint64_t{4} << 32 | (of_pocl_4 ? 2 : 0), 8);
  add(1, 4);
  bytes.insert(bytes.end(), 41, 'A');
  if (of_pocl_4) add(0, 8);
  add(30, 8);
  bytes.insert(bytes.end(), 30, 'f');
  for (const size_t size : {50, 60}) {
    add(size, 8);
    bytes.insert(bytes.end(), size - 8, 'k');
  }
  return bytes;
}

TEST(PoclBinary, IsTakenWholeAndRefusedWhenCutShort) {
  for (const bool of_pocl_4 : {false, true}) {
    const std::vector<uint8_t> bytes = binary(of_pocl_4);
    EXPECT_NO_THROW(check_pocl_binary(bytes));
    for (size_t size = 8; size < bytes.size(); ++size)
      EXPECT_THROW(check_pocl_binary(std::span(bytes).first(size)), base::Failure) << size;
  }
}

}  // namespace
}  // namespace keel::opencl

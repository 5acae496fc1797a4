#include "drivers/hsa/device_printf.h"

#include <gtest/gtest.h>

#include <bit>
#include <cstring>
#include <vector>

namespace keel::hsa {
namespace {

using Words = std::vector<uint64_t>;

void append(Words& words, const char* text) {
  const size_t start = words.size();
  words.resize(start + std::strlen(text) / 8 + 1);
  std::memcpy(&words[start], text, std::strlen(text));
}
void append(Words& words, double value) { words.push_back(std::bit_cast<uint64_t>(value)); }
void append(Words& words, int value) { words.push_back(static_cast<uint32_t>(value)); }
void append(Words& words, int64_t value) { words.push_back(value); }

std::string formatted(auto... parts) {
  Words words;
  (append(words, parts), ...);
  return format_printf(words);
}

TEST(DevicePrintf, HasTheConversionsOfC) {
  EXPECT_EQ(formatted("%d %u %#06x %hhd %c 100%%", -5, -1, 255, 200, int{'k'}),
            "-5 4294967295 0x00ff -56 k 100%");
  EXPECT_EQ(formatted("%lld %zu %p", int64_t{-1} << 40, int64_t{1} << 40, 0x1234),
            "-1099511627776 1099511627776 0x1234");
  EXPECT_EQ(formatted("%f %.2e %-6g|", 1.5, 1234.0, 0.25), "1.500000 1.23e+03 0.25  |");
  EXPECT_EQ(formatted("%*d|%*.*f|", 4, 7, -6, 1, 2.0), "   7|2.0   |");
}

TEST(DevicePrintf, FindsTheValueAfterAStringOfAnyWidth) {
  EXPECT_EQ(formatted("%12s %.2s %s%d", "a", "12345678", "", 9), "           a 12 9");
}

TEST(DevicePrintf, PrintsWhatItCannotFormatAsItStands) {
  EXPECT_EQ(formatted("%d %n%y %s %", 1, 0), "1 %y %s %");
  EXPECT_EQ(format_printf({}), "");
  EXPECT_EQ(format_printf(Words{0x6161616161616161}), "aaaaaaaa");
  EXPECT_EQ(formatted("%99999999999d", 1).size(), 65536u);
}

}  // namespace
}  // namespace keel::hsa

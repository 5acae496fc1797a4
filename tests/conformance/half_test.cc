// The type half, against a search of the list of all halves.
#include <bit>
#include <cmath>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

using Halves = std::vector<uint16_t>;

constexpr uint16_t kSign = 0x8000;
constexpr uint16_t kInfinity = 0x7c00;
constexpr size_t kHalves = 2048;

// Infinity counts as 65536 here, as it does when a number is rounded.
double magnitude(uint16_t bits) {
  return bits < 1024 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, bits / 1024 - 25);
}

double value_of(uint16_t bits) {
  const uint16_t size = bits & ~kSign;
  return (bits & kSign ? -1 : 1) * (size > kInfinity    ? NAN
                                    : size == kInfinity ? INFINITY
                                                        : magnitude(size));
}

enum Rounding { kNearest, kToZero, kUp, kDown };

uint16_t rounded(long double exact, Rounding rounding = kNearest) {
  const uint16_t sign = std::signbit(exact) ? kSign : 0;
  const long double size = std::abs(exact);
  if (!std::isfinite(exact)) return sign | kInfinity | std::isnan(exact);
  uint16_t below = 0;
  for (uint16_t step = 0x4000; step > 0; step /= 2)
    below += below + step < kInfinity && magnitude(below + step) <= size ? step : 0;
  const long double middle = (magnitude(below) + magnitude(below + 1)) / 2;
  const bool outwards = rounding == kNearest
                            ? size > middle || (size == middle && below % 2 == 1)
                            : size > magnitude(below) && rounding == (sign ? kDown : kUp);
  return sign | (below + outwards);
}

// The special values, and then any. Every other one is near 1, so that sums need rounding.
Halves some_halves(std::mt19937& random, bool second) {
  const Halves special = {0,      kSign,  1,      3,         0x3ff,  0x400,
                          0x3c00, 0xc000, 0x7bff, kInfinity, 0xfc00, 0x7e00};
  Halves halves;
  for (size_t at = 0; at < kHalves; ++at) {
    const uint16_t any = at % 2 ? random() : (random() & 0x8fff) | 0x3000;
    halves.push_back(at >= special.size() * special.size()
                         ? any
                         : special[second ? at / special.size() : at % special.size()]);
  }
  return halves;
}

// `expected` gives a half's bits for each place. Any NaN is as good as another.
void expect_row(const Halves& results, size_t row, const auto& expected, int ulps = 0) {
  for (size_t at = 0; at < kHalves; ++at) {
    const uint16_t actual = results[row * kHalves + at];
    const uint16_t wanted = expected(at);
    if (std::isnan(value_of(actual)) && std::isnan(value_of(wanted))) continue;
    ASSERT_LE(std::abs(actual - wanted), ulps) << "row " << row << " has 0x" << std::hex << actual
                                               << " for 0x" << wanted << std::dec << " at " << at;
  }
}

TEST_P(Language, HalfArithmeticRoundsEachOperation) {
  ASSERT_TRUE(device.has("float16"));
  const Halves xs = some_halves(random, false);
  const Halves ys = some_halves(random, true);
  const Buffer out = device.allocate(10 * kHalves * sizeof(uint16_t));
  queue.launch(kernel("half_arithmetic", "halves"), groups(kHalves), 64,
               {out, upload(xs), upload(ys)});
  const Halves results = queue.read<uint16_t>(out);
  const auto x = [&](size_t at) -> long double { return value_of(xs[at]); };
  const auto y = [&](size_t at) -> long double { return value_of(ys[at]); };
  expect_row(results, 0, [&](size_t at) { return rounded(x(at) + y(at)); });
  expect_row(results, 1, [&](size_t at) { return rounded(x(at) - y(at)); });
  expect_row(results, 2, [&](size_t at) { return rounded(x(at) * y(at)); });
  expect_row(results, 3, [&](size_t at) { return rounded(x(at) / y(at)); });
  expect_row(results, 4, [&](size_t at) { return rounded(x(at) * y(at) + x(at ^ 1)); });
  expect_row(results, 5, [&](size_t at) { return rounded(x(at) * x(at)); });
  expect_row(results, 6, [&](size_t at) { return rounded(x(at) < y(at) ? -x(at) : 0.1); });
  expect_row(results, 7, [&](size_t at) { return rounded(std::floor(x(at))); });
  expect_row(results, 8, [&](size_t at) {
    if (std::isunordered(x(at), y(at)) || x(at) == y(at))
      return rounded(x(at) == y(at) ? y(at) : NAN);
    return rounded(std::nextafter(x(at), y(at)), y(at) > x(at) ? kUp : kDown);
  });
  expect_row(results, 9, [&](size_t at) { return rounded(std::exp(x(at))); }, 1);
}

TEST_P(Language, ConversionsToHalfRoundAsAsked) {
  REQUIRE("float64");
  const Halves halves = some_halves(random, false);
  // Each is a half or a tie, or is next to one.
  std::vector<float> floats;
  std::vector<double> doubles;
  for (const uint16_t bits : halves) {
    const double near =
        std::isfinite(value_of(bits)) && random() % 2
            ? std::copysign((magnitude(bits & ~kSign) + magnitude((bits & ~kSign) + 1)) / 2,
                            value_of(bits))
            : value_of(bits);
    const int step = static_cast<int>(random() % 3) - 1;
    floats.push_back(static_cast<float>(near * (1 + step * 0x1p-22)));
    doubles.push_back(near * (1 + step * 0x1p-50));
  }
  floats.back() = 1e10f;
  const Buffer out = device.allocate(9 * kHalves * sizeof(uint16_t));
  const Buffer widened = device.allocate(kHalves * sizeof(float));
  queue.launch(kernel("half_conversions", "halves"), groups(kHalves), 64,
               {out, upload(floats), upload(doubles), upload(halves), widened});
  const Halves results = queue.read<uint16_t>(out);
  for (size_t row = 0; row < 8; ++row)
    expect_row(results, row,
               [&](size_t at) { return rounded(floats[at], static_cast<Rounding>(row % 4)); });
  expect_row(results, 8, [&](size_t at) { return rounded(doubles[at]); });
  const std::vector<float> wide = queue.read<float>(widened);
  for (size_t at = 0; at < kHalves; ++at) {
    const double wanted = value_of(halves[at]);
    ASSERT_TRUE(wide[at] == wanted || (std::isnan(wide[at]) && std::isnan(wanted)))
        << wide[at] << " for " << wanted;
  }
}

TEST_P(Language, HalvesWorkAsArgumentsVectorsAndMembers) {
  const uint16_t given = rounded(2.5);
  const std::array pair = {rounded(-1), rounded(0.25)};
  const Argument bits =
      keel_argument_t{.kind = KEEL_ARGUMENT_VALUE, .value = &given, .size = sizeof(given)};
  EXPECT_EQ(failed_line(kernel("half_checks", "halves"), {upload(Words(16)), bits, pair}), 0);
}

}  // namespace
}  // namespace keel::conformance

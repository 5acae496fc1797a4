// The maths functions of OpenCL C, against the host's for a long double.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "tests/conformance/kernels/maths.h"
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

// The special values, the ties and their neighbours at each power of two that has a fraction, and
// then numbers of many magnitudes.
template <typename T>
std::vector<T> maths_inputs(std::mt19937& random, size_t count, bool second) {
  const T inf = std::numeric_limits<T>::infinity();
  const T most = std::numeric_limits<T>::max();
  const std::vector<T> special = {0,    -T(0), 1,   -1,   0.5, 2, -3, 1000, T(-218791.66393254572),
                                  most, -most, inf, -inf, NAN};
  std::vector<T> inputs;
  inputs.reserve(count);
  for (size_t index = 0; index < special.size() * special.size(); ++index)
    inputs.push_back(special[second ? index / special.size() : index % special.size()]);
  for (int exponent = -1; exponent < std::numeric_limits<T>::digits; ++exponent) {
    const T whole = std::floor(std::ldexp(T(1), exponent));
    for (const T tie : {whole + T(0.5), -whole - T(0.5), whole + T(1.5)})
      inputs.insert(inputs.end(), {tie, std::nextafter(tie, inf), std::nextafter(tie, -inf)});
  }
  while (inputs.size() < count) {
    const int range = std::array{1, 3, 8, std::numeric_limits<T>::max_exponent - 30}[random() % 4];
    inputs.push_back(std::ldexp(std::uniform_real_distribution<T>(-1, 2)(random),
                                std::uniform_int_distribution(-range, range)(random)));
  }
  return inputs;
}

// Devices may flush subnormal numbers to zero.
template <typename T>
long double error_in_ulps(T actual, long double expected) {
  using Limits = std::numeric_limits<T>;
  if (actual == static_cast<T>(expected) || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (std::abs(expected) < Limits::min() && std::abs(actual) <= Limits::min()) return 0;
  if (expected == 0 || !std::isfinite(expected)) return INFINITY;
  const long double error =
      std::abs(actual - expected) / std::ldexp(1.0L, std::ilogb(expected) + 1 - Limits::digits);
  return std::isnan(error) ? INFINITY : error;
}

struct Function {
  const char* text;
  long double (*reference)(long double x, long double y);
  double ulps;
};

#define FUNCTION(index, expression, reference, ulps) \
  {#expression, [](long double x, [[maybe_unused]] long double y) { return reference; }, ulps},

template <typename T>
void check_maths(const Device& device, const Queue& queue, const Kernel& kernel,
                 const std::vector<Function>& functions, std::mt19937& random) {
  const bool own_library = device.text("driver") == "cuda" || device.text("driver") == "hsa";
  constexpr size_t kCount = 2560;
  const std::vector<T> xs = maths_inputs<T>(random, kCount, false);
  const std::vector<T> ys = maths_inputs<T>(random, kCount, true);
  const Buffer x = device.allocate(kCount * sizeof(T));
  const Buffer y = device.allocate(kCount * sizeof(T));
  const Buffer out = device.allocate(functions.size() * kCount * sizeof(T));
  queue.write(x, xs);
  queue.write(y, ys);
  queue.launch(kernel, groups(kCount), 64, {out, x, y});
  const std::vector<T> results = queue.read<T>(out);
  for (size_t row = 0; row < functions.size(); ++row) {
    std::pair<long double, size_t> worst;
    for (size_t at = 0; at < kCount; ++at)
      worst = std::max(worst, {error_in_ulps(results[row * kCount + at],
                                             functions[row].reference(xs[at], ys[at])),
                               at});
    EXPECT_LE(worst.first, functions[row].ulps)
        << functions[row].text << " is " << results[row * kCount + worst.second]
        << " for x = " << xs[worst.second] << " and y = " << ys[worst.second] << ", in "
        << kernel.info().name;
    // Where the maths library is Keel's choice, a function of zero alone also has the right sign.
    if (!own_library || std::strstr(functions[row].text, "y)")) continue;
    for (size_t at = 0; at < kCount; ++at) {
      if (xs[at] != 0) continue;
      const long double expected = functions[row].reference(xs[at], ys[at]);
      EXPECT_TRUE(expected != 0 ||
                  std::signbit(results[row * kCount + at]) == std::signbit(expected))
          << functions[row].text << " has the wrong sign for x = " << xs[at] << ", in "
          << kernel.info().name;
    }
  }
}

TEST_P(Portable, MathsIsAsExactAsOpenclRequires) {
  REQUIRE("float64");
  const std::vector<Function> functions = {MATHS_FUNCTIONS(FUNCTION)};
  check_maths<float>(device, queue, kernel("maths_float", "maths"), functions, random);
  check_maths<double>(device, queue, kernel("maths_double", "maths"), functions, random);
}

// Reduces exactly, which multiplying by pi first would not.
long double sine_of_half_turns(long double x) {
  const long double turn = remainderl(x, 2);
  const long double near = fabsl(turn) > 0.5L ? copysignl(1, turn) - turn : turn;
  return turn == 0 ? copysignl(0, x) : sinl(near * std::numbers::pi_v<long double>);
}

long double cosine_of_half_turns(long double x) {
  return sine_of_half_turns(0.5L - fabsl(remainderl(x, 2)));
}

// The quotient of remquo, of which the host need only give three bits.
long double low_quotient(long double x, long double y) {
  int quotient = 0;
  return std::isnan(remquol(x, y, &quotient)) ? 0 : quotient % 8;
}

TEST_P(Conformance, MoreMathsIsAsExactAsOpenclRequires) {
  REQUIRE("float64");
  const std::vector<Function> functions = {MORE_MATHS_FUNCTIONS(FUNCTION)};
  const Module module = device.load(bundle_for(device, "more_maths"));
  check_maths<float>(device, queue, module.kernel("maths_float"), functions, random);
  check_maths<double>(device, queue, module.kernel("maths_double"), functions, random);
}

}  // namespace
}  // namespace keel::conformance

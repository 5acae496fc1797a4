// Compares the interpreter with the host's processor, on code that clang compiled for both.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <random>

#include "tests/support/amd_gpu/test_client.h"

namespace keel::amd_gpu {
namespace {

using Expression = uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t* shared, uint64_t* cell);

std::map<std::string, Expression>& expressions() {
  static std::map<std::string, Expression> all;
  return all;
}

std::vector<std::string> expression_names() {
  std::vector<std::string> names;
  for (const auto& [name, function] : expressions()) names.push_back(name);
  return names;
}

// Random bits alone would rarely be equal, small, or a float of ordinary size.
uint64_t interesting_word(std::mt19937_64& random) {
  static const std::array kFloats = {0.0,   -0.0,   1.0,      0.5,       -2.5,
                                     1e-40, 1e-310, HUGE_VAL, -HUGE_VAL, std::nan("")};
  const auto real = [&] {
    return random() % 3
               ? std::ldexp(static_cast<int32_t>(random()), static_cast<int>(random() % 48) - 40)
               : kFloats[random() % kFloats.size()];
  };
  switch (random() % 6) {
    case 0:
      return random() % 9 - 4;
    case 1:
      return (uint64_t{1} << random() % 64) - random() % 2;
    case 2:
      return std::bit_cast<uint64_t>(real());
    case 3:
      return std::bit_cast<uint64_t>(std::array<float, 2>{float(real()), float(real())});
    default:
      return random() >> (random() % 2 ? 0 : random() % 64);
  }
}

class Interpreter : public testing::TestWithParam<std::string> {
 protected:
  static void SetUpTestSuite() { client = new TestClient("expressions"); }
  static void TearDownTestSuite() { delete client; }

  static void compare(const char* unit, uint16_t workgroup_size, uint32_t count) {
    auto* in = reinterpret_cast<uint64_t*>(client->host_memory(24 * count));
    auto* out = reinterpret_cast<uint64_t*>(client->host_memory(8 * count));
    std::mt19937_64 random(1);
    std::generate_n(in, 3 * count, [&] { return interesting_word(random); });
    Packet packet = client->dispatch(GetParam() + unit, {out, in});
    packet.workgroup_size_x = workgroup_size;
    packet.grid_size_x = count;
    packet.private_segment_size += 1024;  // For recursion.
    ASSERT_TRUE(client->run({packet}));
    for (uint32_t i = 0; i < count; ++i, in += 3) {
      std::array<uint64_t, 5> memory;
      ASSERT_EQ(out[i], expressions()[GetParam()](in[0], in[1], in[2], &memory[0], &memory[4]))
          << std::hex << "of " << in[0] << ", " << in[1] << ", " << in[2];
    }
  }

  static inline TestClient* client = nullptr;
};

TEST_P(Interpreter, AgreesWithTheHostOnVaryingAndUniformInputs) {
  compare("_vector", 64, 8000 + 13);
  compare("_scalar", 1, 1000);
}

INSTANTIATE_TEST_SUITE_P(, Interpreter, testing::ValuesIn(expression_names()),
                         [](const auto& test) { return test.param; });

TEST(Lanes, ExchangeWordsAsTheInstructionSetSays) {
  TestClient client;
  auto* out = reinterpret_cast<int32_t*>(client.host_memory());
  ASSERT_TRUE(client.run({client.dispatch("exchange_lanes", {out})}));
  for (int lane = 0; lane < 64; ++lane) {
    EXPECT_EQ(out[lane], 63 - lane);
    EXPECT_EQ(out[64 + lane], (lane + 63) % 64);
    EXPECT_EQ(out[128 + lane], lane ^ 1);
    EXPECT_EQ(out[192 + lane], lane % 16 == 0 ? -1 : lane - 1);
    EXPECT_EQ(out[256 + lane], lane / 16 % 2 == 1 ? lane / 16 * 16 - 1 : -1);
    EXPECT_EQ(out[320 + lane], 15);
  }
}

// The layout is that of "Matrix Arithmetic Instructions" in AMD's guide.
TEST(Lanes, MultiplyMatrices) {
  TestClient client;
  auto* out = reinterpret_cast<float*>(client.host_memory());
  ASSERT_TRUE(client.run({client.dispatch("multiply_matrices", {out})}));
  for (int row = 0; row < 16; ++row) {
    for (int column = 0; column < 16; ++column) {
      int sum = 1;
      for (int k = 0; k < 16; ++k) sum += (row + 2 * k) * (3 * column - k);
      EXPECT_EQ(out[(row / 4 * 16 + column) * 4 + row % 4], sum) << row << ", " << column;
    }
  }
}

}  // namespace

extern "C" void add_expression(const char* name, Expression function) {
  expressions()[name] = function;
}

}  // namespace keel::amd_gpu

#include "runtime/code/mangled_name.h"

#include <gtest/gtest.h>

namespace keel::runtime {
namespace {

using Types = std::vector<std::pair<keel_value_type_t, keel_scalar_type_t>>;

Types told_by(const char* symbol, std::initializer_list<uint32_t> sizes) {
  codeobj::Kernel kernel{.name = symbol};
  for (const uint32_t size : sizes) kernel.parameters.push_back({.size = size});
  add_types_from_mangled_name(kernel);
  Types types;
  for (const auto& parameter : kernel.parameters)
    types.emplace_back(parameter.type, parameter.pointee);
  return types;
}

TEST(MangledName, TellsValuesAndPointees) {
  // saxpy(float, const float*, float*, unsigned)
  EXPECT_EQ(told_by("_Z5saxpyfPKfPfj", {4, 8, 8, 4}),
            (Types{{KEEL_VALUE_FLOAT, 0},
                   {KEEL_VALUE_INTEGER, KEEL_SCALAR_FLOAT32},
                   {KEEL_VALUE_INTEGER, KEEL_SCALAR_FLOAT32},
                   {KEEL_VALUE_UNSIGNED, 0}}));
  // n::t<double, const long long*>(double, const long long*)
  EXPECT_EQ(told_by("_ZN1n1tIJdPKxEEEvDpT_", {8, 8}),
            (Types{{KEEL_VALUE_FLOAT, 0}, {KEEL_VALUE_INTEGER, KEEL_SCALAR_INT64}}));
  // k(HIP_vector_type<float, 4u>*, float2, float**)
  EXPECT_EQ(told_by("_Z1kP15HIP_vector_typeIfLj4EE6float2PPf", {8, 8, 8}),
            (Types{{KEEL_VALUE_INTEGER, KEEL_SCALAR_FLOAT32}, {0, 0}, {KEEL_VALUE_INTEGER, 0}}));
}

TEST(MangledName, TellsNothingWhereItDoesNotFit) {
  for (const char* symbol : {"f", "_Z1fff", "_Z9"})
    EXPECT_EQ(told_by(symbol, {4}), (Types{{0, 0}}));
}

}  // namespace
}  // namespace keel::runtime

// Random numbers, as a map of each element's position. kernels/random.cl has the generator.
#include "primitives/layout.h"

namespace keel::primitives {
namespace {

FormulaText describe(keel_distribution_t distribution, int64_t size) {
  constexpr const char* kIntegers[] = {"uchar", "ushort", "uint", "ulong"};
  constexpr const char* kFloats[] = {"", "ushort", "float", "double"};
  constexpr const char* kValues[][4] = {
      {"", "k_to_half((float)(bits.x >> 21) * 0x1p-11f)", "k_fraction(bits.x)",
       "k_long_fraction(bits.x, bits.y)"},
      {"", "k_to_half(k_normal(bits))", "k_normal(bits)", "k_long_normal(bits)"}};
  const bool is_integer = distribution == KEEL_DISTRIBUTION_INTEGERS;
  const char* type = (is_integer ? kIntegers : kFloats)[log2_of(size)];
  return {
      "random",
      base::concat("#define K_DOUBLES ", int{!is_integer && size == 8}, "\n",
                   kernel_file("random.cl")),
      {{KEEL_ACCESS_WRITE, "number", type, size},
       {KEEL_ACCESS_POINTER, "state", "ulong", 8},
       {KEEL_ACCESS_VALUE, "lowest", "ulong", 8},
       {KEEL_ACCESS_VALUE, "range", "ulong", 8}},
      base::concat(
          "const uint4 bits = k_philox(state[0], state[1] + (ulong)i);\nnumber = (", type, ")(",
          is_integer ? "lowest + k_below(bits, range)" : kValues[distribution - 1][log2_of(size)],
          ")")};
}

}  // namespace

void random(Call& call, const keel_random_t& desc, const Array& state, const Array& target) {
  const int64_t size = target.element_size, count = target.count();
  if (desc.distribution > KEEL_DISTRIBUTION_NORMAL)
    refuse("there is no distribution ", desc.distribution);
  if (size > 8 || size != alignment_of(size) ||
      (size == 1 && desc.distribution != KEEL_DISTRIBUTION_INTEGERS)) {
    refuse("this distribution has no numbers of ", size, " bytes");
  }
  if (state.element_size != 8 || state.shape() != Shape{2} || !state.is_dense())
    refuse("the state must be two uint64_t with no gap");
  if (state.overlaps(target)) refuse("the state and the target overlap");

  const Formula& draw = call.library.formula(base::concat("random", desc.distribution, '/', size),
                                             [&] { return describe(desc.distribution, size); });
  const Formula& advance = call.library.formula("advance", [] {
    return FormulaText{
        "advance",
        "",
        {{KEEL_ACCESS_POINTER, "state", "ulong", 8}, {KEEL_ACCESS_VALUE, "count", "ulong", 8}},
        "state[1] += count"};
  });
  Array first = state;
  first.axes.clear();
  map(call, draw, {target, first, Array::of_value(desc.lowest), Array::of_value(desc.range)});
  if (count > 0) map(call, advance, {first, Array::of_value(count)});
}

}  // namespace keel::primitives

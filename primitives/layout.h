// The axes over which a kernel runs, with the stride of each operand along each.
//
// A kernel turns a position into one offset for each operand, which costs a division for each axis
// but the first. So axes are put in the order of memory, and merged wherever all operands allow it.
// The position `i` is treated as one more operand, and so survives both steps.
#pragma once

#include <array>
#include <vector>

#include "primitives/call.h"

namespace keel::primitives {

struct Axis {
  static constexpr size_t kPosition = KEEL_MAX_VARIABLES;  // The place of `i` among the strides.

  // How far apart an operand's elements are. One that is repeated counts as the farthest.
  int64_t gap(size_t operand) const;

  int64_t size;
  std::array<int64_t, KEEL_MAX_VARIABLES + 1> strides;
};

using Axes = std::vector<Axis>;

int64_t count_of(const Axes& axes);

// Checks the operands against the formula, and gives the axes to which they broadcast. The outputs
// have size 1 along those in the mask `reduced`. An input that the outputs would overwrite too
// early is replaced by a copy.
Axes bind(Call& call, const Formula& formula, Operands& operands, uint64_t reduced = 0);

// Removes the axes that are in the mask, and gives them.
Axes take_axes(Axes& axes, uint64_t mask);

// Makes `i` count in C order over these axes.
void number_positions(const Formula& formula, Axes& axes);

// The fewest axes, but one at least, that visit the same elements, in the leader's order in memory.
void simplify(Axes& axes, size_t leader);

// The input that has the most memory to read.
size_t largest_input(const Formula& formula, const Operands& operands);

// Whether the leader's rows lie closer together than the elements of one row.
bool runs_across_rows(const Axes& rows, const Axes& columns, size_t leader);

int64_t power_of_two_above(int64_t number);  // Or equal.
int64_t power_of_two_below(int64_t number);  // Or equal, and 1 at least.
int64_t log2_of(int64_t power);
int64_t parts_of(int64_t count, int64_t part);  // Rounded up.

}  // namespace keel::primitives

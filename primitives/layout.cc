#include "primitives/layout.h"

#include <algorithm>
#include <bit>

namespace keel::primitives {
namespace {

void check_operand(const Variable& variable, const Array& operand) {
  if (variable.is_array() != (operand.buffer != nullptr))
    refuse("'", variable.name, "' takes ", variable.is_array() ? "a buffer" : "a value");
  if (variable.access == KEEL_ACCESS_TABLE && !operand.axes.empty())
    refuse("the table '", variable.name, "' must have rank 0");
  if (operand.element_size != variable.size) {
    refuse("'", variable.name, "' has ", variable.size, " bytes, but its operand's elements have ",
           operand.element_size);
  }
  if (operand.address % variable.alignment != 0 && operand.count() > 0)
    refuse("the buffer of '", variable.name, "' is not aligned to ", variable.alignment, " bytes");
}

void check_output(const Variable& variable, const Array& output, const Shape& shape,
                  uint64_t reduced) {
  const auto wanted = [&](size_t axis) { return reduced >> axis & 1 ? 1 : shape[axis]; };
  bool fits = output.axes.size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    const auto [size, stride] = output.axes[axis];
    fits = size == wanted(axis);
    if (size > 1 && stride == 0 && output.count() > 0)
      refuse("the output '", variable.name, "' repeats its elements along axis ", axis);
  }
  if (fits) return;
  refuse(reduced ? "cannot reduce the shape " : "cannot broadcast the shape ", to_text(shape),
         " to ", to_text(output.shape()));
}

}  // namespace

int64_t Axis::gap(size_t operand) const {
  return strides[operand] == 0 ? INT64_MAX : std::abs(strides[operand]);
}

int64_t count_of(const Axes& axes) {
  uint64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return static_cast<int64_t>(count);
}

Axes bind(Call& call, const Formula& formula, Operands& operands, uint64_t reduced) {
  const std::vector<Variable>& variables = formula.variables;
  if (operands.size() != variables.size()) {
    refuse("'", formula.name, "' has ", variables.size(), " variables, but ", operands.size(),
           " operands are given");
  }
  Shape shape;
  for (size_t index = 0; index < operands.size(); ++index) {
    check_operand(variables[index], operands[index]);
    broadcast(shape, operands[index]);
  }
  if (shape.size() < KEEL_MAX_RANK && reduced >> shape.size() != 0)
    refuse("the shape ", to_text(shape), " has no axis ", std::bit_width(reduced) - 1);
  for (size_t output = 0; output < operands.size(); ++output) {
    if (!variables[output].is_output()) continue;
    check_output(variables[output], operands[output], shape, reduced);
    for (size_t input = 0; input < operands.size(); ++input) {
      if (variables[input].access == KEEL_ACCESS_READ &&
          (reduced || !operands[input].has_same_elements(operands[output]))) {
        call.separate(operands[input], operands[output]);
      }
    }
  }

  Axes axes(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) axes[axis].size = shape[axis];
  for (size_t index = 0; index < operands.size(); ++index) {
    size_t axis = shape.size() - operands[index].axes.size();
    for (const auto [size, stride] : operands[index].axes)
      axes[axis++].strides[index] = size == 1 ? 0 : stride;
  }
  return axes;
}

Axes take_axes(Axes& axes, uint64_t mask) {
  Axes taken;
  size_t kept = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    (mask >> axis & 1 ? taken.emplace_back() : axes[kept++]) = axes[axis];
  axes.resize(kept);
  return taken;
}

void number_positions(const Formula& formula, Axes& axes) {
  if (!formula.uses_position || count_of(axes) == 0) return;
  int64_t stride = 1;
  for (size_t axis = axes.size(); axis-- > 0; stride *= axes[axis].size)
    axes[axis].strides[Axis::kPosition] = stride;
}

void simplify(Axes& axes, size_t leader) {
  if (count_of(axes) == 0) {
    axes.assign(1, {0});
    return;
  }
  std::erase_if(axes, [](const Axis& axis) { return axis.size == 1; });
  for (size_t next = 1; next < axes.size(); ++next) {  // There are few, and mostly in order.
    for (size_t at = next; at > 0 && axes[at - 1].gap(leader) < axes[at].gap(leader); --at)
      std::swap(axes[at - 1], axes[at]);
  }
  for (size_t axis = axes.size(); axis-- > 1;) {
    Axis &outer = axes[axis - 1], &inner = axes[axis];
    if (std::equal(outer.strides.begin(), outer.strides.end(), inner.strides.begin(),
                   [&](int64_t a, int64_t b) { return a == b * inner.size; })) {
      outer = {outer.size * inner.size, inner.strides};
      axes.erase(axes.begin() + axis);
    }
  }
  if (axes.empty()) axes.push_back({1});
}

size_t largest_input(const Formula& formula, const Operands& operands) {
  size_t largest = 0;
  int64_t most = -1;
  for (size_t index = 0; index < operands.size(); ++index) {
    if (formula.variables[index].access != KEEL_ACCESS_READ) continue;
    const auto [low, high] = operands[index].bounds();
    const int64_t count = std::min(high - low, operands[index].count());
    if (count > most) {
      most = count;
      largest = index;
    }
  }
  return largest;
}

bool runs_across_rows(const Axes& rows, const Axes& columns, size_t leader) {
  return rows.back().gap(leader) < columns.back().gap(leader);
}

int64_t power_of_two_above(int64_t number) { return std::bit_ceil<uint64_t>(number); }
int64_t power_of_two_below(int64_t number) { return std::bit_floor<uint64_t>(number | 1); }
int64_t log2_of(int64_t power) { return std::countr_zero<uint64_t>(power); }
int64_t parts_of(int64_t count, int64_t part) { return (count + part - 1) / part; }

}  // namespace keel::primitives

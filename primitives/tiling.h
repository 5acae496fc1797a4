// How scans and sorts cut rows into tiles, which is what one workgroup holds in local memory.
//
// A tile has a span of columns from each of a few rows. Each work-item owns some neighbouring items
// of one row, so that most of the work needs no barrier. kernels/tiles.cl is the other half of
// this.
#pragma once

#include <algorithm>

#include "primitives/launch.h"

namespace keel::primitives {

class Tiling {
 public:
  Tiling(Call& call, const Formula& formula, Operands& operands, uint32_t axis)
      : call_(call), formula_(formula), operands_(operands), rows_(bind(call, formula, operands)) {
    if (axis >= rows_.size()) refuse("arrays of rank ", rows_.size(), " have no axis ", axis);
    is_large_ = count_of(rows_) >= call.limits.large;
    columns_ = take_axes(rows_, uint64_t{1} << axis);
    number_positions(formula, columns_);
    const size_t leader = largest_input(formula, operands);
    simplify(rows_, leader);
    is_across_ = runs_across_rows(rows_, columns_, leader);
    item_size = formula.kernel_item_size(columns());
    // A quarter of the local memory is left for padding and for the work-items' totals.
    const int64_t room = power_of_two_below(call.limits.local_bytes * 3 / 4 / item_size);
    items = std::clamp<int64_t>(room / 4, 1, call.limits.items);
    owned = std::clamp<int64_t>(room / items, 2, is_large_ ? 16 : 4);
  }

  int64_t rows() const { return count_of(rows_); }
  int64_t columns() const { return columns_[0].size; }
  int64_t tile() const { return items * owned; }

  // The span for rows of this length: a power of two. Where neighbours in memory belong to
  // different rows, a tile should take enough rows to fill the reads.
  int64_t span_for(int64_t length, bool fills_reads) const {
    const int64_t slots =
        fills_reads && is_across_ ? std::min({power_of_two_above(rows()), items, int64_t{32}}) : 1;
    return std::clamp(power_of_two_above(length), owned, tile() / slots);
  }

  int64_t groups(int64_t length, int64_t span) const {
    return parts_of(rows(), tile() / span) * parts_of(length, span);
  }

  // `length` is that of the operands' rows, or of rows of items in temporary memory.
  Launch launch(const Program& program, int64_t length, int64_t span) const {
    Launch launch(call_, program, formula_, operands_);
    launch.constant("K_OWNED", owned)
        .constant("K_ROW_BITS", is_large_ && span == tile() ? log2_of(span) : 0)
        .constant("K_LONG_INDEX", formula_.is_indexed && columns() > INT32_MAX)
        .number("rows", rows())
        .number("columns", length)
        .number("tiles", parts_of(length, span))
        .number("span_bits", log2_of(span))
        .number("slot_bits", log2_of(tile() / span))
        .number("is_across", is_across_ && length == columns())
        .space("ROW", rows_, is_large_)
        .space("COLUMN", columns_, true);
    return launch;
  }

  int64_t item_size;
  int64_t items;  // Work-items in a workgroup,
  int64_t owned;  // and the items that each owns.

 private:
  Call& call_;
  const Formula& formula_;
  const Operands& operands_;
  Axes rows_, columns_;
  bool is_large_, is_across_;
};

}  // namespace keel::primitives

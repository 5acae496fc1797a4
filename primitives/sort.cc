// A merge sort, since it is stable and takes any items in any order.
//
// Each tile is sorted in local memory. Each later pass merges pairs of sorted runs: one kernel
// finds where each tile of the output starts in the two runs, and another fills the tiles.
#include "primitives/tiling.h"

namespace keel::primitives {
namespace {

constexpr Program kSortTiles{"sort", {"tiles.cl", "merging.cl", "sort_tiles.cl"}};
constexpr Program kSplit{"split", {"tiles.cl", "merging.cl", "sort_split.cl"}};
constexpr Program kMerge{"merge", {"tiles.cl", "merging.cl", "sort_merge.cl"}};

}  // namespace

void sort(Call& call, const Formula& formula, Operands operands, uint32_t axis) {
  if (formula.precedes.empty()) refuse("a sort needs `precedes`, which '", formula.name, "' lacks");
  const Tiling tiling(call, formula, operands, axis);
  const int64_t rows = tiling.rows(), length = tiling.columns();
  if (rows == 0 || length == 0) return;
  const int64_t span = tiling.span_for(length, false), groups = tiling.groups(length, span);
  if (length <= span)
    return tiling.launch(kSortTiles, length, span).memory(nullptr).run(groups, tiling.items);

  Array runs = call.temporary(tiling.item_size, {rows, length});
  Array merged = length > 2 * span ? call.temporary(tiling.item_size, {rows, length}) : Array{};
  const Array splits = call.temporary(sizeof(int64_t), {groups});
  tiling.launch(kSortTiles, length, span).memory(&runs).run(groups, tiling.items);
  for (int64_t run = span; run < length; run *= 2, std::swap(runs, merged)) {
    tiling.launch(kSplit, length, span)
        .number("run", run)
        .memory(&runs)
        .memory(&splits)
        .run(parts_of(groups, tiling.items), tiling.items);
    tiling.launch(kMerge, length, span)
        .number("run", run)
        .memory(&runs)
        .memory(&splits)
        .memory(2 * run < length ? &merged : nullptr)
        .run(groups, tiling.items);
  }
}

}  // namespace keel::primitives

// Scans. No workgroup may wait for another, so rows that are longer than a tile are read twice:
// once for the tiles' totals, which are then scanned themselves, and once more for the results.
#include "primitives/tiling.h"

namespace keel::primitives {
namespace {

constexpr Program kScan{"scan", {"tiles.cl", "scan.cl"}};

// Scans `totals` in place, or the operands if it is null.
void scan_rows(Call& call, const Tiling& tiling, int64_t length, const Array* totals) {
  const int64_t span = tiling.span_for(length, !totals), tiles = parts_of(length, span);
  const auto run = [&](const Array* carries, bool is_summary) {
    tiling.launch(kScan, length, span)
        .number("is_nested", totals != nullptr)
        .number("is_summary", is_summary)
        .memory(totals)
        .memory(carries)
        .run(tiling.groups(length, span), tiling.items);
  };
  if (tiles == 1) return run(nullptr, false);
  const Array carries = call.temporary(tiling.item_size, {tiling.rows(), tiles});
  run(&carries, true);
  scan_rows(call, tiling, tiles, &carries);
  run(&carries, false);
}

}  // namespace

void scan(Call& call, const Formula& formula, Operands operands, uint32_t axis) {
  if (formula.combine.empty()) refuse("a scan needs `combine`, which '", formula.name, "' lacks");
  const Tiling tiling(call, formula, operands, axis);
  if (tiling.rows() > 0 && tiling.columns() > 0) scan_rows(call, tiling, tiling.columns(), nullptr);
}

}  // namespace keel::primitives

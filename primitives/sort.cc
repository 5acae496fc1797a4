// Two stable sorts: a merge sort for any items in any order, and a radix sort for long rows of
// numbers.
//
// The merge sort first sorts each tile in local memory. Each later pass merges pairs of sorted
// runs: one kernel finds where each tile of the output starts in the two runs, and another fills
// the tiles.
//
// The radix sort makes a pass for each byte of the number, from the lowest. No workgroup may wait
// for another, so a pass reads its items twice: it counts each tile's digits, scans the counts, and
// then moves the items.
#include "primitives/tiling.h"

namespace keel::primitives {
namespace {

constexpr Program kSortTiles{"sort", {"tiles.cl", "merging.cl", "sort_tiles.cl"}};
constexpr Program kSplit{"split", {"tiles.cl", "merging.cl", "sort_split.cl"}};
constexpr Program kMerge{"merge", {"tiles.cl", "merging.cl", "sort_merge.cl"}};
constexpr Program kCountDigits{"count", {"tiles.cl", "digits.cl", "sort_count.cl"}};
constexpr Program kMoveByDigits{"move", {"tiles.cl", "digits.cl", "sort_move.cl"}};

constexpr int64_t kDigits = 256;

void merge_sort(Call& call, const Tiling& tiling) {
  const int64_t rows = tiling.rows(), length = tiling.columns();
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

// Two at least, since the outputs may be the inputs.
int64_t radix_passes(const Formula& formula) { return std::max<int64_t>(formula.item_size, 2); }

// At least the size of sort_move.cl's local arrays. One element in 32 is padding.
int64_t local_bytes_to_move(const Tiling& tiling) {
  constexpr int64_t kCounterRows = 8, kTotalRows = 2;
  const int64_t tile = tiling.tile() * tiling.item_size * 33 / 32;
  const int64_t row = (tiling.items + 32) * int64_t{sizeof(uint32_t)};
  const int64_t shifts = kDigits * int64_t{sizeof(int64_t)};
  return tile + (kCounterRows + kTotalRows) * row + shifts;
}

// A radix pass takes about as long as two merges. Eight of them gain nothing, at any length.
bool suits_radix_sort(const Limits& limits, const Formula& formula, const Tiling& tiling) {
  const int64_t merges = log2_of(power_of_two_above(parts_of(tiling.columns(), tiling.tile())));
  const bool is_faster = formula.item_size <= 4 && merges + 1 >= 2 * radix_passes(formula) &&
                         tiling.rows() * tiling.columns() >= limits.radix_sorted;
  const bool fits = tiling.items >= 16 && local_bytes_to_move(tiling) <= limits.local_bytes;
  return formula.has_numeric_order && is_faster && fits;
}

const Formula& running_total(Library& library, int64_t size) {
  const char* const type = size == 8 ? "long" : "int";
  return library.formula(base::concat("total/", size), [&] {
    return FormulaText{.name = "total",
                       .variables = {{KEEL_ACCESS_READ, "count", type, size},
                                     {KEEL_ACCESS_WRITE, "total", type, size}},
                       .body = "item = count",
                       .item_type = type,
                       .item_size = size,
                       .combine = "a + b",
                       .store = "total = item"};
  });
}

void radix_sort(Call& call, const Formula& formula, const Tiling& tiling) {
  const int64_t rows = tiling.rows(), length = tiling.columns(), passes = radix_passes(formula);
  const int64_t tiles = parts_of(length, tiling.tile());
  const Array counts = call.temporary(length > call.limits.narrow ? 8 : 4, {rows, kDigits * tiles});
  Array target = call.temporary(tiling.item_size, {rows, length});
  Array source = passes > 2 ? call.temporary(tiling.item_size, {rows, length}) : Array{};
  for (int64_t pass = 0; pass < passes; ++pass, std::swap(source, target)) {
    const bool is_last = pass + 1 == passes;
    const auto run = [&](const Program& program) {
      tiling.launch(program, length, tiling.tile())
          .constant("K_NUMBER_BYTES", formula.item_size)
          .constant("K_COUNT_BYTES", counts.element_size)
          .number("pass", pass)
          .number("is_last", is_last)
          .memory(pass > 0 ? &source : nullptr)
          .memory(&counts)
          .memory(is_last ? nullptr : &target)
          .run(rows * tiles, tiling.items);
    };
    run(kCountDigits);
    scan(call, running_total(call.library, counts.element_size), {counts, counts}, 1);
    run(kMoveByDigits);
  }
}

}  // namespace

void sort(Call& call, const Formula& formula, Operands operands, uint32_t axis) {
  if (formula.precedes.empty()) refuse("a sort needs `precedes`, which '", formula.name, "' lacks");
  const Tiling tiling(call, formula, operands, axis);
  if (tiling.rows() == 0 || tiling.columns() == 0) return;
  suits_radix_sort(call.limits, formula, tiling) ? radix_sort(call, formula, tiling)
                                                 : merge_sort(call, tiling);
}

}  // namespace keel::primitives

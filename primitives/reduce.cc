// Reductions. Each result is a row, and the elements that it comes from are its columns.
//
// A workgroup takes one chunk of each of a few rows, with several lanes for each. If a row has more
// than one chunk, the chunks' totals go to temporary memory, and the same kernel reduces those in
// turn. So no lane adds up many items one after another, and long sums stay accurate.
#include <algorithm>

#include "primitives/launch.h"

namespace keel::primitives {
namespace {

using base::concat;

constexpr int64_t kPack = 4;  // Elements in a vector load.
// The items that one lane takes from a chunk.
constexpr int64_t kLeastShare = 32, kMostShare = 128, kMostSerialShare = 64;

// K_FETCH_PACK(inputs, at) reads the chosen inputs' next kPack elements, with one load for each.
std::string pack_macros(const Formula& formula, uint64_t chosen) {
  std::string types, loads;
  for (size_t index = 0; index < formula.variables.size(); ++index) {
    if (!(chosen >> index & 1)) continue;
    const std::string own = concat("k_", index);
    types += concat("typedef struct __attribute__((aligned(",
                    alignment_of(kPack * formula.variables[index].size), "))) { ", own,
                    "_type parts[", kPack, "]; } ", own, "_pack;\n");
    loads += concat(" { const ", own, "_pack pack = *(global const ", own, "_pack*)(", own,
                    " + (at).", own, ");");
    for (int part = 0; part < kPack; ++part)
      loads += concat(" (inputs)[", part, "].", own, " = pack.parts[", part, "];");
    loads += " }";
  }
  return concat(types, "#define K_FETCH_PACK(inputs, at)", loads, "\n");
}

constexpr Program kReduce{"reduce", {"reduce.cl"}, pack_macros};

// All the inputs, if each has rows with no gaps that start where a vector load can. Otherwise none.
uint64_t packable_inputs(const Formula& formula, const Operands& operands, const Axes& rows,
                         const Axes& columns) {
  uint64_t inputs = 0;
  for (size_t index = 0; index < operands.size(); ++index) {
    if (!formula.is_fetched(index)) continue;
    const Array& input = operands[index];
    uint64_t starts = input.address + input.offset * input.element_size;
    for (const Axis& row : rows) starts |= row.strides[index] * input.element_size;
    if (columns.size() > 1 || columns[0].strides[index] != 1 || input.element_size > 8 ||
        starts % alignment_of(kPack * input.element_size) != 0) {
      return 0;
    }
    inputs |= uint64_t{1} << index;
  }
  return inputs;
}

struct Pass {
  int64_t lanes;    // For each row.
  int64_t spacing;  // Between a row's lanes, in work-items.
  int64_t chunk;    // Columns.
};

// Neighbouring work-items read neighbouring elements: of one row, or of several.
Pass plan(const Limits& limits, int64_t items, int64_t rows, int64_t columns, bool across,
          bool is_deep) {
  int64_t lanes = 0;
  if (across) {
    int64_t slots = std::min(power_of_two_above(rows), items);
    while (slots > 32 && items / slots * kLeastShare < columns) slots /= 2;
    // Narrower blocks of rows can fill the device with no second pass.
    while (slots > 8 && rows < 2 * limits.compute_units * slots && items / slots * 8 < columns &&
           columns <= items / 8 * kMostSerialShare) {
      slots /= 2;
    }
    lanes = items / slots;
  } else {
    const bool fills_device = rows * (columns / kLeastShare) >= 4 * limits.compute_units * items;
    const int64_t share = !is_deep ? 2 : fills_device ? kLeastShare : kLeastShare / 2;
    lanes = std::min(
        power_of_two_below(std::max(columns / share, std::min<int64_t>(columns / 4, 8))), items);
  }
  const int64_t blocks = parts_of(rows, items / lanes);
  int64_t share = is_deep ? kMostShare : kMostSerialShare;
  while (share > kLeastShare && columns > lanes * kMostSerialShare &&
         blocks * parts_of(columns, lanes * share) < 8 * limits.compute_units) {
    share /= 2;
  }
  return {lanes, across ? items / lanes : 1, lanes * share};
}

}  // namespace

void reduce(Call& call, const Formula& formula, Operands operands, uint64_t axes) {
  if (formula.item_type.empty()) refuse("'", formula.name, "' has no items to reduce");
  Axes rows = bind(call, formula, operands, axes);
  Axes columns = take_axes(rows, axes);
  const int64_t results = count_of(rows), length = count_of(columns);
  if (length == 0 && formula.identity.empty())
    refuse("there is no ", formula.name, " of no elements");
  if (results == 0) return;
  const size_t leader = largest_input(formula, operands);
  number_positions(formula, columns);
  simplify(rows, leader);
  simplify(columns, leader);

  const int64_t item_size = formula.kernel_item_size(length);
  const int64_t items =
      std::min(call.limits.items, power_of_two_below(call.limits.local_bytes / item_size));
  const bool is_large = results * length >= call.limits.large;
  const uint64_t packed = is_large ? packable_inputs(formula, operands, rows, columns) : 0;
  Array totals;  // Of the pass before.
  for (int64_t count = length;;) {
    const bool is_first = !totals.buffer;
    const Pass pass =
        plan(call.limits, items, results, count,
             is_first && runs_across_rows(rows, columns, leader), is_first && is_large);
    const int64_t chunks = std::max<int64_t>(parts_of(count, pass.chunk), 1);
    Array next = chunks > 1 ? call.temporary(item_size, {results, chunks}) : Array{};
    Launch(call, kReduce, formula, operands)
        .choose(packed)
        .constant("K_DEPTH", !is_large ? 0
                             : packed  ? 4
                                       : 8)
        .constant("K_PACK", packed ? kPack : 1)
        .constant("K_LONG_INDEX", formula.is_indexed && length > INT32_MAX)
        .number("rows", results)
        .number("columns", count)
        .number("chunk", pass.chunk)
        .number("chunks", chunks)
        .number("lane_bits", log2_of(pass.lanes))
        .number("spacing_bits", log2_of(pass.spacing))
        .number("is_first", is_first)
        .space("ROW", rows, is_large)
        .space("COLUMN", columns, is_large)
        .memory(is_first ? nullptr : &totals)
        .memory(chunks > 1 ? &next : nullptr)
        .run(parts_of(results, items / pass.lanes) * chunks, items);
    if (chunks == 1) return;
    totals = std::move(next);
    count = chunks;
  }
}

}  // namespace keel::primitives

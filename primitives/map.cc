// Elementwise work, and copies.
#include "primitives/launch.h"

namespace keel::primitives {
namespace {

using base::concat;

constexpr int64_t kTileSide = 32;

// The macros of map_tiles.cl, which pass the chosen inputs through local memory.
std::string tile_macros(const Formula& formula, uint64_t chosen) {
  std::string tiles, stage, unstage;
  for (size_t index = 0; index < formula.variables.size(); ++index) {
    if (!(chosen >> index & 1)) continue;
    const std::string own = concat("k_", index);
    tiles += concat(" local ", own, "_type ", own, "_tile[size];");
    stage += concat(" ", own, "_tile[spot] = (inputs).", own, ";");
    unstage += concat(" (inputs).", own, " = ", own, "_tile[spot];");
  }
  return concat("#define K_DECLARE_TILES(size)", tiles, "\n#define K_STAGE(inputs, spot)", stage,
                "\n#define K_UNSTAGE(inputs, spot)", unstage, "\n");
}

constexpr Program kMap{"map", {"map.cl"}};
constexpr Program kMapTiles{"map", {"map_tiles.cl"}, tile_macros};

// Does the work in square tiles if an input runs along another axis than the outputs do.
bool map_in_tiles(Call& call, const Formula& formula, const Operands& operands, Axes& axes) {
  if (call.limits.items < kTileSide || axes.back().size < kTileSide / 2) return false;
  uint64_t crossed = 0;
  size_t down = 0;
  int64_t bytes = 0;
  for (size_t index = 0; index < operands.size(); ++index) {
    if (formula.variables[index].access != KEEL_ACCESS_READ) continue;
    if (std::abs(axes.back().strides[index]) <= 1) continue;
    size_t closest = axes.size() - 1;
    for (size_t axis = 0; axis < axes.size(); ++axis)
      closest = axes[axis].gap(index) < axes[closest].gap(index) ? axis : closest;
    const int64_t tile_bytes = kTileSide * (kTileSide + 1) * operands[index].element_size;
    if (closest + 1 == axes.size() || axes[closest].size < kTileSide / 2 ||
        (crossed && closest != down) || bytes + tile_bytes > call.limits.local_bytes) {
      continue;
    }
    crossed |= uint64_t{1} << index;
    down = closest;
    bytes += tile_bytes;
  }
  if (!crossed) return false;

  const Axes columns = take_axes(axes, uint64_t{1} << (axes.size() - 1));
  const Axes rows = take_axes(axes, uint64_t{1} << down);
  if (axes.empty()) axes.push_back({1});
  const int64_t width = columns[0].size, height = rows[0].size, sheets = count_of(axes);
  Launch(call, kMapTiles, formula, operands)
      .choose(crossed)
      .constant("K_SIDE", kTileSide)
      .number("k_width", width)
      .number("k_height", height)
      .number("k_sheets", sheets)
      .space("SHEET", axes, true)
      .space("ROW", rows, true)
      .space("COLUMN", columns, true)
      .run(sheets * parts_of(width, kTileSide) * parts_of(height, kTileSide), call.limits.items);
  return true;
}

// The queue's own copies and fills need no kernel. False if they cannot do it.
bool copy_directly(Call& call, Array source, const Array& target) {
  const uint64_t size = target.element_size, offset = target.offset * size;
  if (!target.buffer || !target.is_dense()) return false;
  if (source.value) {
    if (alignment_of(size | target.address) != target.element_size) return false;
    const keel_fill_t fill{sizeof(fill), static_cast<uint32_t>(size), source.value, target.buffer,
                           offset,       target.count() * size};
    check(keel_queue_fill(call.queue, &fill, nullptr));
    return true;
  }
  if (!source.is_dense() || source.shape() != target.shape()) return false;
  if (source.overlaps(target) && source.has_same_elements(target)) return true;
  call.separate(source, target);
  const keel_copy_t whole{.struct_size = sizeof(whole),
                          .source = source.buffer,
                          .source_offset = source.offset * size,
                          .target = target.buffer,
                          .target_offset = offset,
                          .extent = {target.count() * size}};
  check(keel_queue_copy(call.queue, &whole, nullptr));
  return true;
}

}  // namespace

void map(Call& call, const Formula& formula, Operands operands) {
  if (!formula.item_type.empty()) refuse("'", formula.name, "' has items, which a map has not");
  Axes axes = bind(call, formula, operands);
  const int64_t count = count_of(axes);
  if (count == 0) return;
  size_t leader = 0;
  while (leader < operands.size() && !formula.variables[leader].is_output()) ++leader;
  if (leader == operands.size()) leader = largest_input(formula, operands);
  number_positions(formula, axes);
  simplify(axes, leader);

  const bool is_large = count >= call.limits.large;
  if (is_large && map_in_tiles(call, formula, operands, axes)) return;
  const int64_t input_size = operands[largest_input(formula, operands)].element_size;
  const int64_t depth = !is_large ? 1 : input_size < 4 ? 8 : 4;
  Launch(call, kMap, formula, operands)
      .constant("K_DEPTH", depth)
      .number("k_count", count)
      .space("ELEMENT", axes, is_large)
      .run(parts_of(count, call.limits.items * depth), call.limits.items);
}

void copy(Call& call, const Array& source, const Array& target) {
  const Bytes bytes(source, target);
  if (target.count() > 0 && copy_directly(call, source, target)) return;
  const char* name = source.value ? "fill" : "copy";
  const Formula& formula = call.library.formula(name + bytes.key(), [&]() -> FormulaText {
    return {name,
            bytes.preamble(),
            {bytes.variable(source.value ? KEEL_ACCESS_VALUE : KEEL_ACCESS_READ, "source"),
             bytes.variable(KEEL_ACCESS_WRITE, "target")},
            "target = source"};
  });
  map(call, formula, {source, target});
}

}  // namespace keel::primitives

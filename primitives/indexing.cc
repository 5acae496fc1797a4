// Gathers and scatters, which are maps that follow a pointer, and compaction, which is a scan.
#include "base/scalar_types.h"
#include "primitives/layout.h"

namespace keel::primitives {
namespace {

using base::concat;

// The text that finds one element. It leaves `inside` false if an index is out of range.
std::string locate(const Selection& selection, bool is_signed) {
  std::string text = "bool inside = true;\nlong offset = 0, at;\n";
  for (size_t axis = 0; axis < selection.indices.size(); ++axis) {
    const std::string size = concat("axes.size", axis);
    text += concat("at = (long)index", axis, ";\n");
    if (is_signed && (selection.flags & KEEL_INDEXING_FROM_END))
      text += concat("if (at < 0) at += ", size, ";\n");
    if (selection.flags & KEEL_INDEXING_FROM_ONE) text += "at = (long)((ulong)at - 1);\n";
    text += concat("if (at >= 0 && at < ", size, ") offset += at * axes.stride", axis,
                   "; else inside = false;\n");
  }
  return text + "if (!inside) *fault = 1;\n";
}

// `other` is the target of a gather, or the source of a scatter.
void select(Call& call, Selection& selection, const Array& other, bool is_gather) {
  const size_t count = selection.indices.size();
  const keel_scalar_type_t type =
      selection.index_type ? selection.index_type : keel_scalar_type_t{KEEL_SCALAR_INT64};
  if (type < KEEL_SCALAR_INT8 || type > KEEL_SCALAR_UINT64)
    refuse("indices must be integers, not of type ", type);
  if (count == 0 || count > selection.indexed.axes.size())
    refuse("an array of rank ", selection.indexed.axes.size(), " cannot take ", count, " indices");
  if (selection.flags == (KEEL_INDEXING_FROM_END | KEEL_INDEXING_FROM_ONE))
    refuse("indices cannot count both from the end and from one");
  if (!selection.fault.axes.empty()) refuse("the fault must have rank 0");

  const Bytes bytes(selection.indexed, other);
  const keel_access_t access = is_gather     ? KEEL_ACCESS_WRITE
                               : other.value ? KEEL_ACCESS_VALUE
                                             : KEEL_ACCESS_READ;
  const std::string key =
      concat("select", bytes.key(), '/', access, '/', type, '/', count, '/', selection.flags);
  const Formula& formula = call.library.formula(key, [&] {
    constexpr const char* kIntegers[] = {"char", "uchar", "short", "ushort",
                                         "int",  "uint",  "long",  "ulong"};
    FormulaText text{is_gather ? "gather" : "scatter", bytes.preamble() + "typedef struct {"};
    text.variables = {bytes.variable(access, "element"),
                      bytes.variable(KEEL_ACCESS_POINTER, "indexed"),
                      {KEEL_ACCESS_POINTER, "fault", "uint", 4},
                      {KEEL_ACCESS_VALUE, "axes", "k_axes", static_cast<int64_t>(16 * count)}};
    for (size_t axis = 0; axis < count; ++axis) {
      text.preamble += concat(" long size", axis, ", stride", axis, ";");
      text.variables.push_back({KEEL_ACCESS_READ, concat("index", axis),
                                kIntegers[type - KEEL_SCALAR_INT8], base::kScalarTypes[type].size});
    }
    text.preamble += " } k_axes;";
    text.body = locate(selection, base::kScalarTypes[type].kind == KEEL_VALUE_SIGNED);
    text.body += is_gather
                     ? concat(
                           "if (inside) element = indexed[offset];\nelse for (int word = 0;"
                           " word < ",
                           bytes.size / bytes.word, "; ++word) element.words[word] = (k_word)0")
                     : "if (inside) indexed[offset] = element";
    return text;
  });

  Array rest = selection.indexed;
  rest.axes.erase(rest.axes.begin(), rest.axes.begin() + count);
  Operands operands = {other, rest,
                       selection.fault.buffer ? selection.fault : call.temporary(4, {}),
                       Array{.value = selection.indexed.axes.data(),
                             .element_size = static_cast<int64_t>(16 * count)}};
  Shape shape = rest.shape();
  for (Array& index : selection.indices) {
    index.axes.resize(index.axes.size() + rest.axes.size(), {1, 0});
    if (index.axes.size() > KEEL_MAX_RANK) refuse("the selection has too many axes");
    broadcast(shape, index);
    operands.push_back(std::move(index));
  }
  Shape widened = shape;
  broadcast(widened, other);
  if (!is_gather && widened != shape)
    refuse("cannot broadcast the shape ", to_text(other.shape()), " to ", to_text(shape));
  map(call, formula, std::move(operands));
}

}  // namespace

void gather(Call& call, Selection selection, const Array& target) {
  call.separate(selection.indexed, target);
  select(call, selection, target, true);
}

void scatter(Call& call, Selection selection, Array source) {
  call.separate(source, selection.indexed);
  for (Array& index : selection.indices) call.separate(index, selection.indexed);
  select(call, selection, source, false);
}

void compact(Call& call, Array mask, const Array& positions, const Array& found) {
  if (mask.axes.size() != 1 || positions.axes.size() != 1 || !found.axes.empty())
    refuse("the mask and the positions must have rank 1, and the count rank 0");
  const Array total = found.buffer ? found : call.temporary(8, {});
  const int64_t zero = 0, last = mask.count() - 1;
  if (last < 0) return copy(call, Array::of_value(zero), total);
  call.separate(mask, positions);
  call.separate(mask, total);

  // An item is twice the number of bytes that are set, plus 1 if the last of its bytes is.
  const bool is_long = last >= call.limits.narrow;
  const Formula& formula = call.library.formula(is_long ? "compact/8" : "compact/4", [&] {
    return FormulaText{
        .name = "compact",
        .variables = {{KEEL_ACCESS_READ, "mask", "uchar", 1},
                      {KEEL_ACCESS_POINTER, "positions", "long", 8},
                      {KEEL_ACCESS_POINTER, "found", "long", 8},
                      {KEEL_ACCESS_VALUE, "capacity", "long", 8},
                      {KEEL_ACCESS_VALUE, "stride", "long", 8},
                      {KEEL_ACCESS_VALUE, "last", "long", 8}},
        .body = "item = mask != 0 ? 3 : 0",
        .item_type = is_long ? "ulong" : "uint",
        .item_size = is_long ? 8 : 4,
        .combine = "a - (a & 1) + b",
        .store =
            "const long count = (long)(item >> 1);\n"
            "if ((item & 1) != 0 && count <= capacity) positions[(count - 1) * stride] = i;\n"
            "if (i == last) *found = count"};
  });
  Array first = positions;
  first.axes.clear();
  scan(call, formula,
       {mask, first, total, Array::of_value(positions.axes[0].size),
        Array::of_value(positions.axes[0].stride), Array::of_value(last)},
       0);
}

}  // namespace keel::primitives

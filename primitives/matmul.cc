// Matrix products. There are three ways to one:
//  - With a vector or a very small result, each element is read about once, so it is a reduction.
//  - Large products of floats go to cuBLAS, where there is one.
//  - All others are made in tiles by kernels/matmul.cl. If there are too few tiles to fill the
//    device, the terms are cut into slices, whose products a reduction adds up.
#include <algorithm>

#include "base/scalar_types.h"
#include "primitives/cublas.h"
#include "primitives/launch.h"

namespace keel::primitives {
namespace {

using base::concat;

constexpr int64_t kRun = 512;  // Terms that the tiled kernel adds up one after another.
constexpr Program kTiles{"matmul", {"matmul.cl"}};

// How elements of one type are multiplied.
struct Arithmetic {
  Arithmetic(keel_scalar_type_t type, bool is_complex) : type(type), is_complex(is_complex) {
    const bool is_wide_float = type == KEEL_SCALAR_FLOAT32 || type == KEEL_SCALAR_FLOAT64;
    if (type < KEEL_SCALAR_BOOL || type > KEEL_SCALAR_FLOAT64 || (is_complex && !is_wide_float))
      refuse("there is no matrix product of ", is_complex ? "complex " : "", "type ", type);
    size = base::kScalarTypes[type].size * (is_complex ? 2 : 1);
    sum_size = std::max<int64_t>(size, 4);
  }

  std::string key() const { return concat(type, is_complex ? "c" : ""); }

  // Defines the types k_stored and k_sum, and what kernels/matmul.cl needs for them. Integers are
  // unsigned, since their signs make no difference to the bits of a product.
  std::string preamble() const {
    constexpr const char* kIntegers[] = {"uchar", "ushort", "uint", "ulong"};
    const bool is_float = type >= KEEL_SCALAR_FLOAT16, is_half = type == KEEL_SCALAR_FLOAT16;
    const std::string sum =
        is_float ? concat(type == KEEL_SCALAR_FLOAT64 ? "double" : "float", is_complex ? "2" : "")
                 : kIntegers[log2_of(sum_size)];
    const bool is_bool = type == KEEL_SCALAR_BOOL;
    return concat(
        "typedef ", sum, " k_sum;\ntypedef ", size == sum_size ? sum : kIntegers[log2_of(size)],
        " k_stored;\n#define K_ROUNDS ", int{is_float}, "\n#define K_WIDEN(x) ",
        is_half   ? "k_from_half(x)"
        : is_bool ? "(uint)((x) != 0)"
                  : "(k_sum)(x)",
        "\n#define K_NARROW(x) ", is_half ? "k_to_half(x)" : "(k_stored)(x)",
        "\n#define K_PLUS(a, b) ", is_bool ? "((a) | (b))" : "((a) + (b))",
        "\n#define K_TIMES(a, b) ",
        is_complex ? "(k_sum)((a).x * (b).x - (a).y * (b).y, (a).x * (b).y + (a).y * (b).x)"
                   : "((a) * (b))",
        "\n");
  }

  // A reduction of `inputs` to the product.
  FormulaText sum_of(const char* name, std::vector<Variable> inputs, const char* body) const {
    inputs.push_back({KEEL_ACCESS_WRITE, "product", "k_stored", size});
    return {.name = name,
            .preamble = preamble(),
            .variables = std::move(inputs),
            .body = body,
            .item_type = "k_sum",
            .item_size = sum_size,
            .combine = "K_PLUS(a, b)",
            .identity = "(k_sum)0",
            .store = "product = K_NARROW(item)"};
  }

  keel_scalar_type_t type;
  bool is_complex;
  int64_t size;
  int64_t sum_size;
};

Array with_axis(Array array, size_t from_end) {
  array.axes.insert(array.axes.end() - from_end, {1, 0});
  return array;
}

Array batch_of(Array array) {
  array.axes.resize(array.axes.size() - 2);
  return array;
}

Extent rows_of(const Array& array) { return array.axes[array.axes.size() - 2]; }
Extent columns_of(const Array& array) { return array.axes.back(); }

// The operands get the axes (batch..., row, term, column).
void multiply_by_reducing(Call& call, const Arithmetic& numbers, const Array& left,
                          const Array& right, const Array& product) {
  const Formula& formula = call.library.formula("dot" + numbers.key(), [&] {
    return numbers.sum_of(
        "dot",
        {{KEEL_ACCESS_READ, "left", "k_stored", numbers.size},
         {KEEL_ACCESS_READ, "right", "k_stored", numbers.size}},
        "const k_sum p = K_WIDEN(left), q = K_WIDEN(right); item = K_TIMES(p, q)");
  });
  reduce(call, formula, {with_axis(left, 0), with_axis(right, 2), with_axis(product, 1)},
         uint64_t{1} << (product.axes.size() - 1));
}

void multiply_in_tiles(Call& call, const Arithmetic& numbers, const Array& left, const Array& right,
                       const Array& product) {
  const int64_t rows = rows_of(left).size, terms = columns_of(left).size,
                columns = columns_of(right).size, batches = product.count() / (rows * columns);
  const bool has_room =
      call.limits.local_bytes >= 16 * 68 * 2 * std::max<int64_t>(numbers.sum_size, 8);
  const int64_t side =
      std::min<int64_t>(int64_t{1} << log2_of(call.limits.items) / 2, has_room ? 16 : 4);
  const auto tiles_of = [&](int64_t tile) {
    return parts_of(rows, tile) * parts_of(columns, tile);
  };
  const bool is_large = side == 16 && numbers.sum_size == 4 && std::min(rows, columns) > 64 &&
                        batches * tiles_of(128) >= call.limits.compute_units;
  const int64_t each = is_large ? 8 : 4, tiles = tiles_of(side * each);
  const int64_t wanted = parts_of(2 * call.limits.compute_units, batches * tiles);
  const int64_t slice = parts_of(parts_of(terms, wanted), kRun) * kRun;
  const int64_t slices = parts_of(terms, slice);

  // The kernel keeps its running totals in its target, so that must have their type.
  const bool is_direct =
      slices == 1 && numbers.size == numbers.sum_size && columns_of(product).stride == 1;
  Array sums = with_axis(product, 2);
  if (!is_direct) {
    sums.axes[sums.axes.size() - 3].size = slices;
    sums = call.temporary(numbers.sum_size, sums.shape());
  }
  const Formula& formula = call.library.formula("tiles" + numbers.key(), [&] {
    return FormulaText{"tiles",
                       numbers.preamble(),
                       {{KEEL_ACCESS_POINTER, "left", "k_stored", numbers.size},
                        {KEEL_ACCESS_POINTER, "right", "k_stored", numbers.size},
                        {KEEL_ACCESS_POINTER, "sums", "k_sum", numbers.sum_size}},
                       ";"};
  });
  Operands firsts = {batch_of(left), batch_of(right), batch_of(sums)};
  const int64_t slice_stride = firsts[2].axes.back().stride;
  firsts[2].axes.pop_back();
  Axes batch = bind(call, formula, firsts);
  simplify(batch, 2);
  const Operands whole = {left, right, sums};
  Launch(call, kTiles, formula, whole)
      .constant("K_SIDE", side)
      .constant("K_EACH", each)
      .constant("K_RUN", kRun)
      .number("batches", batches)
      .number("rows", rows)
      .number("columns", columns)
      .number("terms", terms)
      .number("slice", slice)
      .number("slices", slices)
      .number("left_line", rows_of(left).stride)
      .number("left_term", columns_of(left).stride)
      .number("right_line", columns_of(right).stride)
      .number("right_term", rows_of(right).stride)
      .number("sums_row", rows_of(sums).stride)
      .number("sums_slice", slice_stride)
      .space("BATCH", batch, false)
      .run(batches * slices * tiles, side * side);
  if (is_direct) return;

  const Formula& total = call.library.formula("slices" + numbers.key(), [&] {
    return numbers.sum_of("slices", {{KEEL_ACCESS_READ, "part", "k_sum", numbers.sum_size}},
                          "item = part");
  });
  reduce(call, total, {sums, with_axis(product, 2)}, uint64_t{1} << (product.axes.size() - 2));
}

void check_shapes(const Arithmetic& numbers, const Array& left, const Array& right,
                  const Array& product) {
  for (const Array* it : {&left, &right, &product}) {
    if (it->axes.size() < 2 || it->axes.size() == KEEL_MAX_RANK)
      refuse("an array of rank ", it->axes.size(), " cannot be multiplied as matrices");
    if (it->element_size != numbers.size)
      refuse("the type has ", numbers.size, " bytes, but the elements have ", it->element_size);
    if (it->address % numbers.size != 0 && it->count() > 0)
      refuse("a matrix is not aligned to ", numbers.size, " bytes");
  }
  if (columns_of(left).size != rows_of(right).size) {
    refuse("cannot multiply matrices of the shapes ", to_text(left.shape()), " and ",
           to_text(right.shape()));
  }
  Shape shape = batch_of(left).shape();
  broadcast(shape, batch_of(right));
  shape.insert(shape.end(), {rows_of(left).size, columns_of(right).size});
  if (shape != product.shape())
    refuse("the product has the shape ", to_text(shape), ", not ", to_text(product.shape()));
  for (const auto [size, stride] : product.axes) {
    if (size > 1 && stride == 0 && product.count() > 0) refuse("the product repeats its elements");
  }
}

Array transposed(Array array) {
  std::swap(array.axes.back(), array.axes[array.axes.size() - 2]);
  return array;
}

}  // namespace

void matmul(Call& call, keel_scalar_type_t type, bool is_complex, Array left, Array right,
            const Array& product) {
  const Arithmetic numbers(type, is_complex);
  check_shapes(numbers, left, right, product);
  if (product.count() == 0) return;
  const int64_t rows = rows_of(left).size, columns = columns_of(right).size;
  if (std::min(rows, columns) <= 2 || rows * columns <= 256 || columns_of(left).size == 0 ||
      call.limits.items < 16) {
    return multiply_by_reducing(call, numbers, left, right, product);
  }
  if (columns_of(product).stride != 1 && rows_of(product).stride == 1)
    return matmul(call, type, is_complex, transposed(right), transposed(left), transposed(product));
  call.separate(left, product);
  call.separate(right, product);
  if (!call.library.is_cuda || !multiply_with_cublas(call, type, is_complex, left, right, product))
    multiply_in_tiles(call, numbers, left, right, product);
}

}  // namespace keel::primitives

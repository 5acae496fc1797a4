// The C API against the host, on every device. The Python tests compare the usual operations with
// NumPy, so these take what only C can ask for: structs, other limits, and bad descriptions.
#include "keel/primitives.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>

#include "keel/keel.hpp"
#include "primitives/cublas.h"
#include "primitives/handles.h"

namespace keel::primitives {
namespace {

using Longs = std::vector<int64_t>;
using Sizes = std::vector<uint64_t>;
using FormulaHandle = Handle<keel_formula_t, keel_formula_retain, keel_formula_release>;

const Instance& instance() {
  static const Instance kInstance = Instance::create();
  return kInstance;
}

#define EXPECT_OK(call) EXPECT_EQ(call, KEEL_OK) << keel_primitives_error_message()
#define EXPECT_REFUSED(call, cause)             \
  EXPECT_EQ(call, KEEL_ERROR_INVALID_ARGUMENT); \
  EXPECT_THAT(keel_primitives_error_message(), testing::HasSubstr(cause))

struct Described {
  keel_array_t operator*() const {
    return {sizeof(keel_array_t), static_cast<uint32_t>(shape.size()),
            buffer.get(),         nullptr,
            element_size,         offset,
            shape.data(),         strides.empty() ? nullptr : strides.data()};
  }
  Described as(Sizes new_shape, Longs new_strides = {}, uint64_t first = 0) const {
    return {buffer, element_size, std::move(new_shape), std::move(new_strides), first};
  }

  Buffer buffer;
  uint64_t element_size;
  Sizes shape;
  Longs strides;
  uint64_t offset = 0;
};

keel_variable_t variable(keel_access_t access, const char* name, const char* type, uint32_t size) {
  return {sizeof(keel_variable_t), access, name, type, size};
}

// x -> scale * x + shift. Composing these is associative and not commutative.
struct Affine {
  Affine then(Affine next) const {
    return {scale * next.scale, shift * next.scale + next.shift, 7};
  }
  bool operator==(const Affine&) const = default;

  uint32_t scale, shift, tag;
};
constexpr const char* kAffine = R"(
  typedef struct { uint scale, shift, tag; } Affine;
  Affine then(Affine a, Affine b) {
    const Affine both = {a.scale * b.scale, a.shift * b.scale + b.shift, 7};
    return both;
  })";

std::vector<Affine> affines(size_t count) {
  std::vector<Affine> all(count);
  for (uint32_t at = 0; at < count; ++at) all[at] = {at * 2654435761U | 1, at * at % 23, 7};
  return all;
}

// The limits are those of a small device with huge arrays: kernels count in 64 bits, fold their
// grids, and need several passes.
class Primitives : public testing::TestWithParam<std::string> {
 protected:
  Primitives() {
    EXPECT_OK(keel_primitives_create(device.get(), &primitives));
    primitives->library.limits = {.items = 32,
                                  .local_bytes = 8192,
                                  .grid_width = 3,
                                  .compute_units = 2,
                                  .large = 1,
                                  .narrow = 1,
                                  .radix_sorted = 1};
  }
  ~Primitives() override { keel_primitives_release(primitives); }

  template <typename T>
  Described upload(const std::vector<T>& host) const {
    Described array{device.allocate(host.size() * sizeof(T)), sizeof(T), {host.size()}};
    queue.write(array.buffer, host);
    return array;
  }

  FormulaHandle create(keel_formula_desc_t desc, List<keel_variable_t> variables) const {
    desc.struct_size = sizeof(desc);
    desc.variables = variables.data();
    desc.variable_count = variables.size();
    keel_formula_t* formula = nullptr;
    EXPECT_OK(keel_formula_create(primitives, &desc, &formula));
    return {kAdopt, formula};
  }

  keel_status_t run(auto function, const FormulaHandle& formula, List<keel_array_t> operands,
                    auto... axes) const {
    return function(queue.get(), formula.get(), operands.data(), operands.size(), axes...);
  }

  keel_status_t copy(const Described& source, const Described& target) const {
    const keel_array_t from = *source, to = *target;
    return keel_array_copy(queue.get(), primitives, &from, &to);
  }

  // Sorts rows in place, and expects the very bits that a stable sort on the host gives.
  template <typename T>
  void expect_numeric_sort(const char* type, const char* precedes, auto host_precedes,
                           uint64_t rows, uint64_t columns) const {
    using Range = std::numeric_limits<T>;
    const T special[] = {T(0),
                         T(-T(0)),
                         T(1),
                         T(-1),
                         Range::lowest(),
                         Range::max(),
                         Range::infinity(),
                         T(-Range::infinity()),
                         Range::quiet_NaN()};
    std::mt19937_64 random;
    std::vector<T> host(rows * columns);
    for (T& number : host) {
      const uint64_t bits = random();
      std::memcpy(&number, &bits, sizeof(T));
      // A device may take a subnormal number for zero.
      if (random() % 4 == 0 || !std::isnormal(number))
        number = special[random() % std::size(special)];
    }
    const FormulaHandle by_value = create({.flags = KEEL_FORMULA_NUMERIC_ORDER,
                                           .item_size = sizeof(T),
                                           .item_type = type,
                                           .body = "item = x",
                                           .precedes = precedes,
                                           .store = "z = item"},
                                          {variable(KEEL_ACCESS_READ, "x", type, sizeof(T)),
                                           variable(KEEL_ACCESS_WRITE, "z", type, sizeof(T))});
    const Described array = upload(host).as({rows, columns});
    const auto sort = [&] { EXPECT_OK(run(keel_array_sort, by_value, {*array, *array}, 1)); };
    std::vector<T> sorted = host;
    for (auto row = sorted.begin(); row != sorted.end(); row += columns)
      std::stable_sort(row, row + columns, host_precedes);
    const auto is_sorted = [&] {
      return std::memcmp(queue.read<T>(array.buffer).data(), sorted.data(), array.buffer.size()) ==
             0;
    };
    sort();
    EXPECT_TRUE(is_sorted()) << type << ": " << precedes;
    const Graph graph = queue.capture(sort);
    for (const int replay : {1, 2}) {
      queue.write(array.buffer, host);
      queue.replay(graph);
      EXPECT_TRUE(is_sorted()) << type << " in replay " << replay;
    }
  }

  const Device device = instance().device(GetParam().c_str());
  const Queue queue = device.create_queue();
  keel_primitives_t* primitives = nullptr;
};

TEST_P(Primitives, TransposeStructsInPlace) {
  primitives->library.limits.local_bytes = 16384;
  const std::vector<Affine> host = affines(2 * 37 * 70);
  const Described array = upload(host);
  EXPECT_OK(copy(array.as({2, 70, 37}, {37 * 70, 1, 70}), array.as({2, 70, 37})));
  std::vector<Affine> wanted(host.size());
  for (size_t at = 0; at < host.size(); ++at)
    wanted[at] = host[at / 2590 * 2590 + at % 37 * 70 + at / 37 % 70];
  EXPECT_EQ(queue.read<Affine>(array.buffer), wanted);
}

TEST_P(Primitives, ScanKeepsTheOrderOfItsItems) {
  const FormulaHandle compose = create({.preamble = kAffine,
                                        .item_size = 12,
                                        .item_type = "Affine",
                                        .body = "item = x",
                                        .combine = "then(a, b)",
                                        .store = "z = item"},
                                       {variable(KEEL_ACCESS_READ, "x", "Affine", 12),
                                        variable(KEEL_ACCESS_WRITE, "z", "Affine", 12)});
  for (const auto& [rows, columns] : {std::pair(1U, 70'001U), {5, 513}, {300, 7}, {3, 1}, {0, 4}}) {
    for (const uint32_t axis : {0, 1}) {
      std::vector<Affine> host = affines(rows * columns);
      const Described array = upload(host).as({rows, columns});
      EXPECT_OK(run(keel_array_scan, compose, {*array, *array}, axis));
      for (size_t at = 0; at < host.size(); ++at) {
        if (axis ? at % columns : at / columns)
          host[at] = host[at - (axis ? 1 : columns)].then(host[at]);
      }
      EXPECT_TRUE(queue.read<Affine>(array.buffer) == host)
          << rows << ' ' << columns << ' ' << axis;
    }
  }
}

TEST_P(Primitives, SortAndReduceTakeTheFirstOfEqualItems) {
  const FormulaHandle by_rest = create(
      {.flags = KEEL_FORMULA_INDEXED,
       .item_size = 4,
       .item_type = "int",
       .body = "item = x",
       .precedes = "a % modulus < b % table[1]",
       .store = "z = index"},
      {variable(KEEL_ACCESS_READ, "x", "int", 4), variable(KEEL_ACCESS_VALUE, "modulus", "int", 4),
       variable(KEEL_ACCESS_TABLE, "table", "int", 4),
       variable(KEEL_ACCESS_WRITE, "z", "long", 8)});
  const int32_t modulus = 101;
  const keel_array_t value{sizeof(value), 0, nullptr, &modulus, 4};
  const Described table = upload(std::vector<int32_t>{7, 7, 7, modulus}).as({}, {}, 2);
  for (const auto& [rows, columns] : {std::pair(1U, 20'012U), {3, 516}, {70, 12}, {2, 4}}) {
    std::vector<int32_t> host(rows * columns);
    for (uint32_t at = 0; at < host.size(); ++at) host[at] = (at + 1) * 2654435761U >> 8;
    Longs order(host.size()), firsts;
    for (size_t start = 0; start < host.size(); start += columns) {
      std::iota(&order[start], &order[start] + columns, 0);
      std::stable_sort(&order[start], &order[start] + columns, [&](int64_t a, int64_t b) {
        return host[start + a] % modulus < host[start + b] % modulus;
      });
      firsts.push_back(order[start]);
    }
    const Described keys = upload(host).as({rows, columns});
    const Described sorted = upload(Longs(host.size())).as({rows, columns});
    const Described least = upload(Longs(rows)).as({rows, 1});
    EXPECT_OK(run(keel_array_sort, by_rest, {*keys, value, *table, *sorted}, 1));
    EXPECT_OK(run(keel_array_reduce, by_rest, {*keys, value, *table, *least}, 0b10));
    EXPECT_TRUE(queue.read<int64_t>(sorted.buffer) == order) << rows << ' ' << columns;
    EXPECT_EQ(queue.read<int64_t>(least.buffer), firsts);
  }
  const Described none = upload(std::vector<int32_t>()), one = upload(Longs(1));
  EXPECT_REFUSED(run(keel_array_reduce, by_rest, {*none, value, *table, *one}, 1),
                 "of no elements");
  EXPECT_REFUSED(run(keel_array_scan, by_rest, {*none, value, *table, *one}, 0), "needs `combine`");
  EXPECT_REFUSED(run(keel_array_sort, by_rest, {*none, value, *none, *one}, 0), "must have rank 0");
}

TEST_P(Primitives, LongRowsOfNumbersSortInTheirOrder) {
  expect_numeric_sort<int8_t>("char", "a > b", std::greater(), 3, 2200);
  primitives->library.limits.narrow = 1 << 30;
  expect_numeric_sort<float>(
      "float", "!isnan(a) && (isnan(b) || a < b)",
      [](float a, float b) { return !std::isnan(a) && (std::isnan(b) || a < b); }, 1, 33'001);
}

TEST_P(Primitives, IndicesOutOfRangeTouchNothing) {
  const Described all = upload(Longs{10, 11, 12, 13, 14}), target = upload(Longs(5, -1));
  const Described middle = all.as({3}, {}, 1), indices = upload(Longs{3, 0, 4, INT64_MIN, 1});
  const Described fault = upload(std::vector<uint32_t>{0}).as({});
  const keel_array_t arrays[] = {*middle, *indices, *fault, *target};
  keel_indexing_t selection{sizeof(selection), KEEL_INDEXING_FROM_ONE, &arrays[0], &arrays[1], 1};
  EXPECT_OK(keel_array_gather(queue.get(), primitives, &selection, &arrays[3]));
  EXPECT_EQ(queue.read<int64_t>(target.buffer), (Longs{13, 0, 0, 0, 11}));
  selection.fault = &arrays[2];
  EXPECT_OK(keel_array_scatter(queue.get(), primitives, &selection, &arrays[1]));
  EXPECT_EQ(queue.read<int64_t>(all.buffer), (Longs{10, 1, 12, 3, 14}));
  EXPECT_EQ(queue.read<uint32_t>(fault.buffer)[0], 1);
}

TEST_P(Primitives, CompactionCountsWhatDoesNotFit) {
  std::vector<uint8_t> host(1000);
  host[0] = 1, host[511] = 2, host[512] = 255, host[999] = 1;
  const Described mask = upload(host), results = upload(Longs(5, -1));
  const Described positions = results.as({3}), found = results.as({}, {}, 4);
  const keel_array_t arrays[] = {*mask, *positions, *found};
  EXPECT_OK(keel_array_compact(queue.get(), primitives, &arrays[0], &arrays[1], &arrays[2]));
  EXPECT_EQ(queue.read<int64_t>(results.buffer), (Longs{0, 511, 512, -1, 4}));
}

TEST_P(Primitives, RandomNumbersArePhiloxAndGoOnInEachReplay) {
  const Described state = upload(Longs{0, 0}), numbers = upload(Longs(2));
  const keel_array_t arrays[] = {*state, *numbers};
  const keel_random_t bits{sizeof(bits), KEEL_DISTRIBUTION_INTEGERS, &arrays[0]};
  const Graph draw = queue.capture(
      [&] { EXPECT_OK(keel_array_random(queue.get(), primitives, &bits, &arrays[1])); });
  queue.replay(draw);
  const std::vector<uint64_t> first = queue.read<uint64_t>(numbers.buffer);
  EXPECT_EQ(first[0], 0xe169c58d6627e8d5);  // The published answer for a zero key and counter.
  queue.replay(draw);
  EXPECT_NE(queue.read<uint64_t>(numbers.buffer), first);
  EXPECT_EQ(queue.read<int64_t>(state.buffer), (Longs{0, 4}));
}

TEST_P(Primitives, MultiplyInSmallAndLargeTiles) {
  for (const int64_t items : {32, 256}) {
    primitives->library.limits.items = items;
    primitives->library.limits.local_bytes = 32768;
    constexpr uint64_t kRows = 131, kTerms = 523, kColumns = 67;
    std::vector<float> host(kRows * kTerms), wanted(kRows * kColumns);
    for (size_t at = 0; at < host.size(); ++at) host[at] = static_cast<float>(at * at % 11) - 5;
    for (size_t at = 0; at < wanted.size(); ++at) {
      const float* row = &host[at / kColumns * kTerms];
      wanted[at] = std::inner_product(row, row + kTerms, &host[at % kColumns * kTerms], 0.0F);
    }
    const Described left = upload(host).as({kRows, kTerms});
    const Described right = left.as({kTerms, kColumns}, {1, kTerms});
    const Described product = upload(std::vector<float>(wanted.size(), 9)).as({kRows, kColumns});
    const keel_array_t arrays[] = {*left, *right, *product};
    const keel_matmul_t desc{sizeof(desc), 0,          &arrays[0],
                             &arrays[1],   &arrays[2], KEEL_SCALAR_FLOAT32};
    EXPECT_OK(keel_array_matmul(queue.get(), primitives, &desc));
    EXPECT_TRUE(queue.read<float>(product.buffer) == wanted) << items;
  }
}

TEST_P(Primitives, BadDescriptionsAreNamed) {
  const Described six = upload(Longs(6));
  EXPECT_REFUSED(copy(six.as({7}), six), "the source reaches outside its buffer of 6");
  EXPECT_REFUSED(copy(six, six.as({6}, {-1}, 4)), "the target reaches outside");
  EXPECT_REFUSED(copy(six.as({3}, {INT64_MIN}), six), "the source reaches outside");
  EXPECT_REFUSED(copy(six.as({1ULL << 40, 1ULL << 40}, {0, 0}), six), "too many elements");
  EXPECT_REFUSED(copy(six.as({2}), six.as({3})), "cannot broadcast the shapes (2,) and (3,)");
  EXPECT_REFUSED(copy(six, six.as({6}, {0})), "repeats its elements");
  EXPECT_REFUSED(copy(upload(std::vector<float>(6)), six), "4 bytes cannot be copied");
  keel_array_t array = *six;
  EXPECT_REFUSED(keel_array_copy(nullptr, primitives, &array, &array), "queue is not a valid");
  EXPECT_REFUSED(
      keel_array_map(queue.get(), reinterpret_cast<keel_formula_t*>(primitives), &array, 1),
      "the formula is not a valid handle");
  EXPECT_REFUSED(keel_array_matmul(queue.get(), primitives, nullptr), "is null");

  const keel_variable_t wrong = variable(KEEL_ACCESS_WRITE, "z", "long2", 8);
  const FormulaHandle misfit = create({.body = "z = 1"}, {wrong});
  EXPECT_EQ(run(keel_array_map, misfit, {array}), KEEL_ERROR_COMPILE_FAILED);
  EXPECT_THAT(keel_primitives_error_message(), testing::HasSubstr("size of z is not 8"));
  EXPECT_REFUSED(run(keel_array_map, misfit, {array, array}), "1 variables, but 2 operands");
  const Described shifted{six.buffer.view(4, 16), 8, {2}};
  EXPECT_REFUSED(run(keel_array_map, misfit, {*shifted}), "not aligned to 8 bytes");
  array.struct_size = 8;
  EXPECT_REFUSED(run(keel_array_map, misfit, {array}), "struct_size");

  const keel_formula_desc_t half_done{.struct_size = sizeof(half_done),
                                      .variables = &wrong,
                                      .variable_count = 1,
                                      .body = ";",
                                      .combine = "a"};
  keel_formula_t* formula = misfit.get();
  EXPECT_REFUSED(keel_formula_create(primitives, &half_done, &formula), "go together");
  EXPECT_EQ(formula, nullptr);
  keel_formula_desc_t unordered = half_done;
  unordered.flags = KEEL_FORMULA_NUMERIC_ORDER;
  unordered.item_size = 8;
  unordered.item_type = "long";
  unordered.store = ";";
  EXPECT_REFUSED(keel_formula_create(primitives, &unordered, &formula), "a numeric order needs");
}

std::vector<std::string> device_ids() {
  std::vector<std::string> ids;
  for (const Device& device : instance().devices()) ids.emplace_back(device.id());
  return ids;
}

INSTANTIATE_TEST_SUITE_P(, Primitives, testing::ValuesIn(device_ids()), [](const auto& info) {
  std::string name = info.param;
  std::replace(name.begin(), name.end(), ':', '_');
  return name;
});

// Where BLAS looks for element (row, column) of one matrix.
int64_t place(const BlasMatrix& matrix, int64_t batch, int64_t row, int64_t column) {
  if (matrix.is_transposed) std::swap(row, column);
  return batch * matrix.next + column * matrix.leading + row;
}

TEST(Blas, FindsEachElementWhereTheStridesPutIt) {
  const Array left{.axes = {{2, 600}, {3, 200}, {4, 1}, {5, 10}}};
  const Array right{.axes = {{5, 9}, {6, 1}}};
  const Array product{.axes = {{2, 72}, {3, 24}, {4, 6}, {6, 1}}};
  const auto blas = describe_for_blas(left, right, product);
  ASSERT_TRUE(blas);
  EXPECT_EQ((Longs{blas->m, blas->n, blas->k, blas->batches}), (Longs{6, 4, 5, 6}));
  // Batch 4 is (1, 1). Take row 3, term 2 and column 5.
  EXPECT_EQ(place(blas->a, 4, 5, 2), 2 * 9 + 5);
  EXPECT_EQ(place(blas->b, 4, 2, 3), 600 + 200 + 3 + 2 * 10);
  EXPECT_EQ(place(blas->c, 4, 5, 3), 72 + 24 + 3 * 6 + 5);

  EXPECT_FALSE(describe_for_blas(left, {.axes = {{5, 12}, {6, 2}}}, product));
  EXPECT_FALSE(describe_for_blas(left, {.axes = {{5, -6}, {6, 1}}}, product));
  EXPECT_FALSE(describe_for_blas(left, {.axes = {{3, 30}, {5, 6}, {6, 1}}}, product));
}

}  // namespace
}  // namespace keel::primitives

// Matrix products by NVIDIA's cuBLAS, which is opened when the first large one is asked for.
#pragma once

#include <optional>

#include "primitives/call.h"

namespace keel::primitives {

// One matrix of each product in a batch, as BLAS describes it: in column-major order.
struct BlasMatrix {
  bool is_transposed;
  int leading;   // Elements from one stored column to the next,
  int64_t next;  // and from one matrix to the next.
};

// c = a b, where c has m rows and n columns. A row-major product is the column-major product of the
// same operands in the other order, so `a` describes the right operand, and `b` the left one.
struct BlasProduct {
  int m, n, k, batches;
  BlasMatrix a, b, c;
};

// Empty if BLAS cannot describe these strides.
std::optional<BlasProduct> describe_for_blas(const Array& left, const Array& right,
                                             const Array& product);

// False if the library's own kernel is to do it.
bool multiply_with_cublas(Call& call, keel_scalar_type_t type, bool is_complex, const Array& left,
                          const Array& right, const Array& product);

}  // namespace keel::primitives

"""The matrix product, in tiles that are staged through local memory."""

import math
from functools import cache
from typing import Any

import numpy as np

from . import _layout
from ._elementwise import gather
from ._maths import add
from ._ndarray import allocate, ndarray
from ._programs import (
    HALF,
    SINGLE,
    DType,
    Program,
    c_type,
    layout_names,
    layout_numbers,
    load,
    locate,
    store,
    stored_type,
)
from ._reductions import deliver

# Lavapipe ends a kernel's loops after 65,535 rounds in all, and a term takes up to 20.
_TERMS_ON_LAVAPIPE = 2048
# Terms are summed in runs of this many, and each run's sum is then moved to a total.
_RUN = 128

# Gives what is left of `sum` after it has been added to the old total to make the new one. That
# goes into the next run, as in Kahan's summation, so the error does not grow with the number of
# runs. The pragma keeps a shader compiler from simplifying it to zero.
_ROUNDED_OFF = """
T k_rounded_off(T sum, T before, T after) {
  #pragma OPENCL FP_CONTRACT OFF
  const T added = after - before;
  return isfinite(added) ? sum - added : (T)0;
}"""


@cache
def _program(left: DType, right: DType, dtype: DType, rank: int, side: int) -> Program:
    """A square of `side` work-items makes 4 x 4 results each, from `side` terms at a time."""
    # Small integers wrap round to the same bits when they are summed in 32.
    total = dtype if dtype.itemsize >= 4 else np.dtype("f4" if dtype.kind == "f" else "u4")
    tile, rounds = 4 * side, total.kind == "f"
    end_run = f"""
    if ((done + {side}) % {_RUN} == 0) {{
      #pragma unroll
      for (int it = 0; it < 16; ++it) {{
        const T before = totals[it];
        totals[it] += sums[it];
        sums[it] = k_rounded_off(sums[it], before, totals[it]);
      }}
    }}"""
    body = f"""
  local T a_tile[{side * (tile + 1)}], b_tile[{side * tile}];
  const index_t across = (columns + {tile - 1}) / {tile}, down = (rows + {tile - 1}) / {tile};
  const index_t batch = k_group / (across * down);
  const index_t top = k_group / across % down * {tile}, left = k_group % across * {tile};
  const index_t x = k_local % {side}, y = k_local / {side};
  // A spare workgroup has no rows, but still meets the barriers.
  const index_t height = batch < batches ? rows : 0, width = batch < batches ? columns : 0;
  index_t a_at = a_first, b_at = b_first;
  {locate("batch", rank, "batch", ["a_at", "b_at"])}
  T sums[16], totals[16];
  for (int it = 0; it < 16; ++it) sums[it] = totals[it] = 0;

  for (index_t done = 0; done < terms; done += {side}) {{
    for (int it = 0; it < 4; ++it) {{
      const index_t row = top + y + {side} * it, column = left + x + {side} * it;
      T a_value = 0, b_value = 0;
      if (row < height && done + x < terms)
        a_value = {load("a[a_at + row * a_down + (done + x) * a_across]", left, total)};
      if (column < width && done + y < terms)
        b_value = {load("b[b_at + (done + y) * b_down + column * b_across]", right, total)};
      a_tile[x * {tile + 1} + y + {side} * it] = a_value;
      b_tile[y * {tile} + x + {side} * it] = b_value;
    }}
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int term = 0; term < {side}; ++term) {{
      #pragma unroll
      for (int it = 0; it < 16; ++it)
        sums[it] {"|" if dtype.kind == "b" else "+"}=
            a_tile[term * {tile + 1} + y + it / 4 * {side}] *
            b_tile[term * {tile} + x + it % 4 * {side}];
    }}{end_run * rounds}
    barrier(CLK_LOCAL_MEM_FENCE);
  }}

  #pragma unroll
  for (int it = 0; it < 16; ++it) {{
    const index_t row = top + y + it / 4 * {side}, column = left + x + it % 4 * {side};
    const T whole = totals[it] + sums[it];
    if (row < height && column < width)
      c[(batch * rows + row) * columns + column] = {store("whole", total, dtype)};
  }}"""
    parameters = [
        f"global const {stored_type(left)}* a",
        f"global const {stored_type(right)}* b",
        f"global {stored_type(dtype)}* c",
    ]
    numbers = ["batches", "rows", "columns", "terms"]
    numbers += [f"{side}_{what}" for side in "ab" for what in ("first", "down", "across")]
    numbers += layout_names("batch", rank, 2)
    preamble = f"typedef {c_type(total)} T;{_ROUNDED_OFF * rounds}"
    return Program("matmul", parameters, numbers, body, side * side, preamble)


def _multiply(left: ndarray, right: ndarray, dtype: DType) -> ndarray:
    context = left._storage.context
    (rows, terms), columns = left.shape[-2:], right.shape[-1]
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    sizes, strides = _layout.collapse(
        batch,
        [_layout.broadcast_strides(it.shape[:-2], it._steps[:-2], batch) for it in (left, right)],
    )
    side = 1 << (context.workgroup_size.bit_length() - 1) // 2
    program = _program(left.dtype, right.dtype, dtype, len(sizes), side)
    result = allocate(context, (*batch, rows, columns), dtype)
    if result.size:
        numbers = [math.prod(batch), rows, columns, terms]
        numbers += [left._offset, *left._steps[-2:], right._offset, *right._steps[-2:]]
        groups = math.prod(batch) * -(-rows // (4 * side)) * -(-columns // (4 * side))
        storages = left._storage, right._storage, result._storage
        program.launch(context, groups, storages, numbers + layout_numbers(sizes, strides))
    return result


def _multiply_in_halves(left: ndarray, right: ndarray, dtype: DType) -> ndarray:
    if left.shape[-1] <= _TERMS_ON_LAVAPIPE:
        return _multiply(left, right, dtype)
    middle = left.shape[-1] // 2
    working = SINGLE if dtype == HALF else dtype
    first, second = (
        _multiply_in_halves(left[..., half], right[..., half, :], working)
        for half in (slice(middle), slice(middle, None))
    )
    total: ndarray = add(first, second)
    return total.astype(dtype, copy=False)


def matmul(first: Any, second: Any, /, out: ndarray | None = None) -> ndarray:
    """As NumPy's: leading axes broadcast, and a vector counts as a row or a column."""
    context, (a, b) = gather((first, second), () if out is None else (out,))
    if not (isinstance(a, ndarray) and isinstance(b, ndarray) and a.ndim and b.ndim):
        raise ValueError("matmul does not take scalars")
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    (rows, terms), columns = left.shape[-2:], right.shape[-1]
    if right.shape[-2] != terms:
        raise ValueError(f"cannot multiply matrices of the shapes {a.shape} and {b.shape}")
    dtype = np.result_type(a.dtype, b.dtype)
    if out is not None and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"cannot put the {dtype} of matmul in {out.dtype}")

    result = (_multiply_in_halves if context.limits_loops else _multiply)(left, right, dtype)
    shape = result.shape[:-2] + (rows,) * (a.ndim > 1) + (columns,) * (b.ndim > 1)
    return deliver(result._view(shape, _layout.dense_strides(shape)), out)

"""The matrix product, in tiles that are staged through local memory."""

import math
from functools import cache, reduce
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

_TILE = 64
# Lavapipe ends a kernel's loops after 65,535 rounds in all, and a term takes up to 20.
_TERMS_ON_LAVAPIPE = 2048


@cache
def _program(left: DType, right: DType, dtype: DType, rank: int) -> Program:
    """16 x 16 work-items make 64 x 64 results, from 16 terms of each at a time."""
    # Small integers wrap round to the same bits when they are summed in 32.
    total = dtype if dtype.itemsize >= 4 else np.dtype("f4" if dtype.kind == "f" else "u4")
    body = f"""
  local T a_tile[16 * 65], b_tile[16 * 64];
  const index_t across = (columns + 63) / 64, down = (rows + 63) / 64;
  const index_t batch = k_group / (across * down);
  const index_t top = k_group / across % down * 64, left = k_group % across * 64;
  const index_t x = k_local % 16, y = k_local / 16;
  // A spare workgroup has no rows, but still meets the barriers.
  const index_t height = batch < batches ? rows : 0, width = batch < batches ? columns : 0;
  index_t a_at = a_first, b_at = b_first;
  {locate("batch", rank, "batch", ["a_at", "b_at"])}
  T sums[16];
  for (int it = 0; it < 16; ++it) sums[it] = 0;

  for (index_t done = 0; done < terms; done += 16) {{
    for (int it = 0; it < 4; ++it) {{
      const index_t row = top + y + 16 * it, column = left + x + 16 * it;
      T a_value = 0, b_value = 0;
      if (row < height && done + x < terms)
        a_value = {load("a[a_at + row * a_down + (done + x) * a_across]", left, total)};
      if (column < width && done + y < terms)
        b_value = {load("b[b_at + (done + y) * b_down + column * b_across]", right, total)};
      a_tile[x * 65 + y + 16 * it] = a_value;
      b_tile[y * 64 + x + 16 * it] = b_value;
    }}
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int term = 0; term < 16; ++term) {{
      #pragma unroll
      for (int it = 0; it < 16; ++it)
        sums[it] {"|" if dtype.kind == "b" else "+"}=
            a_tile[term * 65 + y + it / 4 * 16] * b_tile[term * 64 + x + it % 4 * 16];
    }}
    barrier(CLK_LOCAL_MEM_FENCE);
  }}

  #pragma unroll
  for (int it = 0; it < 16; ++it) {{
    const index_t row = top + y + it / 4 * 16, column = left + x + it % 4 * 16;
    if (row < height && column < width)
      c[(batch * rows + row) * columns + column] = {store("sums[it]", total, dtype)};
  }}"""
    parameters = [
        f"global const {stored_type(left)}* a",
        f"global const {stored_type(right)}* b",
        f"global {stored_type(dtype)}* c",
    ]
    numbers = ["batches", "rows", "columns", "terms"]
    numbers += [f"{side}_{what}" for side in "ab" for what in ("first", "down", "across")]
    numbers += layout_names("batch", rank, 2)
    return Program("matmul", parameters, numbers, body, f"typedef {c_type(total)} T;")


def _multiply(left: ndarray, right: ndarray, dtype: DType) -> ndarray:
    context = left._storage.context
    (rows, terms), columns = left.shape[-2:], right.shape[-1]
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    sizes, strides = _layout.collapse(
        batch,
        [_layout.broadcast_strides(it.shape[:-2], it._steps[:-2], batch) for it in (left, right)],
    )
    program = _program(left.dtype, right.dtype, dtype, len(sizes))
    result = allocate(context, (*batch, rows, columns), dtype)
    if result.size:
        numbers = [math.prod(batch), rows, columns, terms]
        numbers += [left._offset, *left._steps[-2:], right._offset, *right._steps[-2:]]
        groups = math.prod(batch) * -(-rows // _TILE) * -(-columns // _TILE)
        storages = left._storage, right._storage, result._storage
        program.launch(context, groups, storages, numbers + layout_numbers(sizes, strides))
    return result


def _multiply_in_parts(left: ndarray, right: ndarray, dtype: DType) -> ndarray:
    starts = range(0, left.shape[-1], _TERMS_ON_LAVAPIPE)
    parts = (slice(start, start + _TERMS_ON_LAVAPIPE) for start in starts)
    working = SINGLE if dtype == HALF else dtype
    products = (_multiply(left[..., it], right[..., it, :], working) for it in parts)
    return reduce(add, products).astype(dtype, copy=False)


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

    in_parts = context.limits_loops and terms > _TERMS_ON_LAVAPIPE
    result = (_multiply_in_parts if in_parts else _multiply)(left, right, dtype)
    shape = result.shape[:-2] + (rows,) * (a.ndim > 1) + (columns,) * (b.ndim > 1)
    return deliver(result._view(shape, _layout.dense_strides(shape)), out)

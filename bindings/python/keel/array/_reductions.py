"""Reductions along axes. Sums are added up as trees, so their error grows slowly."""

from __future__ import annotations

import builtins
import math
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from . import _layout, _maths
from ._creation import arange, asarray, copyto
from ._elementwise import gather
from ._ndarray import allocate, ndarray
from ._programs import (
    DOUBLE,
    HALF,
    SINGLE,
    DType,
    Program,
    c_type,
    layout_names,
    layout_numbers,
    load,
    locate,
    stored_type,
)

Axes = int | tuple[int, ...] | None

_DEPTH = 8  # Loads in flight for each work-item,
_SHARE = 128  # and the most elements that it takes.


def _rule(operation: str, dtype: DType) -> tuple[str, str]:
    """The identity, and how a and b combine."""
    if dtype.kind == "b":
        return ("0", "a | b") if operation in ("sum", "max") else ("1", "a & b")
    if operation in ("sum", "prod"):
        return ("0", "a + b") if operation == "sum" else ("1", "a * b")
    wins = "a > b" if operation == "max" else "a < b"
    if dtype.kind == "f":
        return "-INFINITY" if operation == "max" else "INFINITY", f"{wins} || isnan(a) ? a : b"
    limits = np.iinfo(dtype)
    return f"{(limits.min if operation == 'max' else limits.max) % 2**64}UL", f"{wins} ? a : b"


@cache
def _program(
    operation: str, stored: DType, dtype: DType, kept_rank: int, rank: int, items: int
) -> Program:
    """A workgroup of `items` takes one chunk of each of some results, with `lanes` for each."""
    identity, combination = _rule(operation, dtype)
    preamble = f"""
typedef {c_type(dtype)} T;
#define COMBINE(target, other) {{ const T a = target, b = other; target = {combination}; }}
#define LOAD(target, position) {{ \\
  index_t at = start; {locate("reduced", rank, "position", ["at"])} \\
  target = {load("source[at]", stored, dtype)}; }}"""
    body = f"""
  local T totals[{items}];
  const index_t lane = k_local / spacing % lanes;
  const index_t slot = spacing == 1 ? k_local / lanes : k_local % spacing;
  const index_t chunk = k_group % chunks;
  const index_t result = k_group / chunks * ({items} / lanes) + slot;
  T total = (T){identity};
  if (result < results) {{
    index_t start = first;
    {locate("kept", kept_rank, "result", ["start"])}
    index_t next = chunk * lanes * {_SHARE};
    const index_t end = chunk + 1 < chunks ? next + lanes * {_SHARE} : count;
    for (next += lane; next + {_DEPTH - 1} * lanes < end; next += {_DEPTH} * lanes) {{
      T values[{_DEPTH}];
      #pragma unroll
      for (int turn = 0; turn < {_DEPTH}; ++turn) LOAD(values[turn], next + turn * lanes)
      #pragma unroll
      for (int turn = {_DEPTH - 1}; turn > 0; --turn) COMBINE(values[(turn - 1) / 2], values[turn])
      COMBINE(total, values[0])
    }}
    for (; next < end; next += lanes) {{
      T value;
      LOAD(value, next)
      COMBINE(total, value)
    }}
  }}
  totals[k_local] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  const index_t stride = lanes < 16 ? lanes : 16;
  if (lane < stride) {{
    for (index_t other = stride; other < lanes; other += stride)
      COMBINE(totals[k_local], totals[k_local + other * spacing])
  }}
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane == 0 && result < results) {{
    for (index_t other = 1; other < stride; ++other)
      COMBINE(totals[k_local], totals[k_local + other * spacing])
    target[result * chunks + chunk] = totals[k_local];
  }}"""
    numbers = ["first", "count", "results", "chunks", "lanes", "spacing"]
    numbers += layout_names("kept", kept_rank, 1) + layout_names("reduced", rank, 1)
    return Program(
        operation,
        [f"global const {stored_type(stored)}* source", f"global {c_type(dtype)}* target"],
        numbers,
        body,
        items,
        preamble,
    )


def _power_of_two(count: int, most: int) -> int:
    return builtins.min(1 << builtins.max(count - 1, 0).bit_length(), most)


def _fold(operation: str, x: ndarray, axes: tuple[int, ...], dtype: DType) -> ndarray:
    """Gives the results in one dimension."""

    def layout(chosen: list[int]) -> tuple[list[int], list[list[int]]]:
        return _layout.collapse([x.shape[it] for it in chosen], [[x._steps[it] for it in chosen]])

    kept_sizes, kept_strides = layout([axis for axis in range(x.ndim) if axis not in axes])
    sizes, strides = layout(sorted(axes, key=lambda axis: -abs(x._steps[axis])))
    results, count = math.prod(kept_sizes), math.prod(sizes)

    context = x._storage.context
    items = context.workgroup_size
    # Neighbouring work-items read neighbouring elements, of one result or of several.
    if results == 1 or abs(strides[0][-1]) <= abs(kept_strides[0][-1]):
        lanes, spacing = _power_of_two(count // _DEPTH, items), 1
    else:
        spacing = _power_of_two(results, items if count <= _SHARE else builtins.min(items, 32))
        lanes = items // spacing
    chunks = -(-count // (lanes * _SHARE)) or 1

    rank = 0 if strides == [[1]] else len(sizes)
    program = _program(operation, x.dtype, dtype, len(kept_sizes), rank, items)
    totals = allocate(context, (results, chunks), dtype)
    if results:
        numbers = [x._offset, count, results, chunks, lanes, spacing]
        numbers += layout_numbers(kept_sizes, kept_strides)
        numbers += layout_numbers(sizes, strides) if rank else []
        groups = -(-results * lanes // items) * chunks
        program.launch(context, groups, (x._storage, totals._storage), numbers)
    return totals._view((results,), (1,)) if chunks == 1 else _fold(operation, totals, (1,), dtype)


def _array(x: Any) -> ndarray:
    return x if isinstance(x, ndarray) else asarray(x)


def _axes(x: ndarray, axis: Axes) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def _count(x: ndarray, axis: Axes) -> int:
    return math.prod(x.shape[it] for it in _axes(x, axis))


def deliver(result: ndarray, out: ndarray | None) -> ndarray:
    if out is None:
        return result
    gather([result], [out])
    if out.shape != result.shape:
        raise ValueError(f"the result has the shape {result.shape}, and `out` has {out.shape}")
    copyto(out, result)
    return out


def _reduce(
    operation: str, x: ndarray, axis: Axes, dtype: DTypeLike, out: ndarray | None, keepdims: bool
) -> ndarray:
    axes = _axes(x, axis)
    shape = tuple(
        1 if it in axes else n for it, n in enumerate(x.shape) if keepdims or it not in axes
    )
    dtype = np.dtype(dtype)
    totals = _fold(operation, x, axes, SINGLE if dtype == HALF else dtype).astype(dtype, copy=False)
    return deliver(totals._view(shape, _layout.dense_strides(shape)), out)


def _sum_type(x: ndarray, dtype: DTypeLike | None, out: ndarray | None) -> DTypeLike:
    if dtype is not None:
        return dtype
    if out is not None:
        return np.result_type(x.dtype, out.dtype)
    return {"b": "i8", "i": "i8", "u": "u8"}.get(x.dtype.kind, x.dtype)


def sum(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    keepdims: bool = False,
) -> ndarray:
    x = _array(x)
    return _reduce("sum", x, axis, _sum_type(x, dtype, out), out, keepdims)


def prod(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    keepdims: bool = False,
) -> ndarray:
    x = _array(x)
    return _reduce("prod", x, axis, _sum_type(x, dtype, out), out, keepdims)


def _extreme(
    operation: str, x: ndarray, axis: Axes, out: ndarray | None, keepdims: bool
) -> ndarray:
    if _count(x, axis) == 0:
        raise ValueError(f"there is no {operation} of no elements")
    return _reduce(operation, x, axis, x.dtype, out, keepdims)


def min(x: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    return _extreme("min", _array(x), axis, out, keepdims)


def max(x: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    return _extreme("max", _array(x), axis, out, keepdims)


def any(x: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    return _reduce("max", _array(x), axis, bool, out, keepdims)


def all(x: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    return _reduce("min", _array(x), axis, bool, out, keepdims)


def _mean_types(x: ndarray, dtype: DTypeLike | None) -> tuple[DType, DType]:
    """The result's type, and the one to work in. float16 could not even hold the count."""
    result = (x.dtype if x.dtype.kind == "f" else DOUBLE) if dtype is None else np.dtype(dtype)
    return result, SINGLE if result == HALF else result


def _finish(result: ndarray, dtype: DType, out: ndarray | None) -> ndarray:
    return result.astype(dtype, copy=False) if out is None else deliver(result, out)


def _variance(x: ndarray, axis: Axes, dtype: DType, ddof: float, keepdims: bool) -> ndarray:
    squares = _maths.square(x - mean(x, axis, dtype, None, True))
    return sum(squares, axis, dtype, None, keepdims) / builtins.max(
        _count(x, axis) - float(ddof), 0
    )


def mean(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    keepdims: bool = False,
) -> ndarray:
    x = _array(x)
    dtype, working = _mean_types(x, dtype)
    return _finish(sum(x, axis, working, None, keepdims) / _count(x, axis), dtype, out)


def var(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> ndarray:
    x = _array(x)
    dtype, working = _mean_types(x, dtype)
    return _finish(_variance(x, axis, working, ddof, keepdims), dtype, out)


def std(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> ndarray:
    x = _array(x)
    dtype, working = _mean_types(x, dtype)
    return _finish(_maths.sqrt(_variance(x, axis, working, ddof, keepdims)), dtype, out)


def _first_extreme(
    operation: str, x: ndarray, axis: int | None, out: ndarray | None, keepdims: bool
) -> ndarray:
    axes, count = _axes(x, axis), _count(x, axis)
    found = x == _extreme(operation, x, axis, None, True)
    if x.dtype.kind == "f":
        found |= _maths.isnan(x)
    shape = [size if it in axes else 1 for it, size in enumerate(x.shape)]
    positions = arange(count, device=x.device).reshape(shape)
    return min(_maths.where(found, positions, count), axis, out, keepdims)


def argmin(
    x: Any, axis: int | None = None, out: ndarray | None = None, *, keepdims: bool = False
) -> ndarray:
    return _first_extreme("min", _array(x), axis, out, keepdims)


def argmax(
    x: Any, axis: int | None = None, out: ndarray | None = None, *, keepdims: bool = False
) -> ndarray:
    return _first_extreme("max", _array(x), axis, out, keepdims)

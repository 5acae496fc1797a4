"""Sorting, and the searches and sets that are built on it. All sorts are stable."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.lib.array_utils import normalize_axis_index

from .. import _keel
from . import _formulas, _maths
from ._context import Context, Formula
from ._creation import ascontiguousarray, empty_like, full, full_like
from ._dtypes import BOOL, INDEX, DType, result_type
from ._elementwise import array_of, arrays_of, gather
from ._formulas import INDEXED, NUMERIC_ORDER, POINTER, VALUE, WRITE, Variable
from ._indexing import Selection, flatnonzero, pick, take
from ._ndarray import ndarray
from ._reductions import cumulative_sum


def _sort_formula(context: Context, dtype: DType, descending: bool, is_indexed: bool) -> Formula:
    result = INDEX if is_indexed else dtype
    return _formulas.create(
        context,
        "argsort" if is_indexed else "sort",
        [Variable("x", dtype, dtype), Variable("z", result, result, WRITE)],
        "item = x",
        _formulas.declare_types(dtype),
        precedes=_formulas.precedes(dtype, *("ba" if descending else "ab")),
        store="z = index" if is_indexed else "z = item",
        flags=is_indexed * INDEXED | (dtype.kind != "c") * NUMERIC_ORDER,
        **_formulas.plain_items(dtype),
    )


def _sort(x: ndarray, axis: int | None, descending: bool, is_indexed: bool) -> ndarray:
    x = x.reshape(-1) if axis is None else x
    axis = normalize_axis_index(axis or 0, x.ndim)
    result = empty_like(x, INDEX if is_indexed else None)
    formula = x._context.formula(_sort_formula, x.dtype, bool(descending), is_indexed)
    _keel.array_sort(x.queue, formula, (x, result), 2, axis)
    return result


def sort(
    x: Any,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> ndarray:
    return _sort(array_of(x), axis, descending, is_indexed=False)


def argsort(
    x: Any,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> ndarray:
    return _sort(array_of(x), axis, descending, is_indexed=True)


def _search_formula(context: Context, dtype: DType, stored: DType, is_left: bool) -> Formula:
    variables = [
        Variable("table", dtype, dtype, POINTER),
        Variable("count", INDEX, INDEX, VALUE),
        Variable("x", dtype, stored),
        Variable("z", INDEX, INDEX, WRITE),
    ]
    before = (
        _formulas.precedes(dtype, "entry", "x")
        if is_left
        else "!" + _formulas.precedes(dtype, "x", "entry")
    )
    body = f"""
      for (long end = count; z < end;) {{
        const long middle = z + (end - z) / 2;
        const T entry = {_formulas.load("table[middle]", dtype, dtype)};
        if ({before}) z = middle + 1; else end = middle;
      }}"""
    return _formulas.create(context, "search", variables, body, _formulas.declare_types(dtype))


def _common_arrays(x1: Any, x2: Any) -> tuple[DType, list[ndarray]]:
    operands = gather((x1, x2))[1]
    return result_type(*operands), arrays_of(*operands)


def searchsorted(x1: Any, x2: Any, /, side: str = "left", sorter: Any = None) -> ndarray:
    if side not in ("left", "right"):
        raise ValueError(f"the side must be 'left' or 'right', not {side!r}")
    dtype, (table, values) = _common_arrays(x1, x2)
    if dtype.kind in "iu":  # A Python integer need not fit the table's type.
        dtype = result_type(table, values)
    if table.ndim != 1:
        raise ValueError(f"the sorted array must have 1 dimension, not {table.ndim}")
    if table.size == 0:
        return full_like(values, 0, INDEX)
    table = ascontiguousarray(table if sorter is None else take(table, sorter), dtype)
    result = empty_like(values, INDEX)
    formula = table._context.formula(_search_formula, dtype, values.dtype, side == "left")
    table._context.map(formula, table[0, ...], INDEX.type(table.size).tobytes(), values, result)
    return result


def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> ndarray:
    dtype, (values, table) = _common_arrays(x1, x2)
    if table.size == 0:
        return full_like(values, invert, BOOL)
    if values.dtype.kind not in "iu" or table.dtype.kind not in "iu":
        values, table = values.astype(dtype, copy=False), table.astype(dtype, copy=False)
    table = sort(table, None)
    sought = values.astype(table.dtype, copy=False)  # One that does not fit is then found unequal.
    nearest = pick(table, _maths.minimum(searchsorted(table, sought), table.size - 1))
    return (_maths.not_equal if invert else _maths.equal)(nearest, values)


class UniqueAll(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCounts(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverse(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


class _Runs:
    """The runs of equal elements in the sorted array."""

    def __init__(self, x: Any, needs_order: bool, equal_nan: bool = False) -> None:
        self._x = array_of(x)
        flat = self._x.reshape(-1)
        self._order = argsort(flat) if needs_order else flat
        ordered = pick(flat, self._order) if needs_order else sort(flat)
        self._is_start = full_like(flat, True, BOOL)
        _maths.not_equal(ordered[1:], ordered[:-1], out=self._is_start[1:])
        if equal_nan and flat.dtype.kind in "fc":
            self._is_start[1:] &= ~_maths.isnan(ordered[:-1])
        self._starts = flatnonzero(self._is_start)
        self.values = pick(ordered, self._starts)

    def indices(self) -> ndarray:
        return pick(self._order, self._starts)

    def inverse(self) -> ndarray:
        inverse = empty_like(self._order)
        Selection(inverse, [0], [self._order], 0).write(cumulative_sum(self._is_start) - 1)
        return inverse.reshape(self._x.shape)

    def counts(self) -> ndarray:
        ends = full(self._starts.shape, self._x.size, INDEX, device=self._x.device)
        ends[:-1] = self._starts[1:]
        return ends - self._starts


def unique_values(x: Any, /) -> ndarray:
    return _Runs(x, needs_order=False).values


def unique_counts(x: Any, /) -> UniqueCounts:
    runs = _Runs(x, needs_order=False)
    return UniqueCounts(runs.values, runs.counts())


def unique_inverse(x: Any, /) -> UniqueInverse:
    runs = _Runs(x, needs_order=True)
    return UniqueInverse(runs.values, runs.inverse())


def unique_all(x: Any, /) -> UniqueAll:
    runs = _Runs(x, needs_order=True)
    return UniqueAll(runs.values, runs.indices(), runs.inverse(), runs.counts())


def unique(
    x: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """As NumPy's, for all elements at once."""
    runs = _Runs(x, return_index or return_inverse, equal_nan)
    wanted = [runs.indices] * return_index + [runs.inverse] * return_inverse
    wanted += [runs.counts] * return_counts
    return (runs.values, *(find() for find in wanted)) if wanted else runs.values

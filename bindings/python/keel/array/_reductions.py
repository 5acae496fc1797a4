"""Reductions along axes, and running sums and products. All are added up as trees."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from .. import _keel
from . import _formulas
from ._context import Context, Formula
from ._dtypes import BOOL, DOUBLE, DTYPES, HALF, INDEX, NUMBERS, SINGLE, DType, real_of, storable
from ._elementwise import Plan, array_of, deliver
from ._formulas import C_TYPES, INDEXED, VALUE, WRITE, Variable
from ._layout import along
from ._ndarray import allocate, ndarray

Axes = int | tuple[int, ...] | None
# For an array's type and the one that the user has asked for: the types that x and z are seen as,
# and the formula's text. That may use `divisor`, the number of elements less the correction.
Rule = Callable[[DType, DType | None], tuple[DType, DType, dict[str, Any]]]


def _accumulation(symbol: str) -> Rule:
    """A sum or a product."""

    def rule(given: DType, wanted: DType | None) -> tuple[DType, DType, dict[str, Any]]:
        if wanted is None:
            wanted = np.dtype({"b": "i8", "i": "i8", "u": "u8"}.get(given.kind, given))
        text = {**_formulas.plain_items(wanted), "body": "item = x", "store": "z = item"}
        text["combine"], text["identity"] = f"a {symbol} b", "(T)0" if symbol == "+" else "(T)1"
        if wanted.kind in "biu":
            text |= {"item_type": "U", "item_size": 8 if wanted.itemsize == 8 else 4}
        if wanted.kind == "b":
            text["combine"] = "a | b" if symbol == "+" else "a & b"
        if wanted.kind == "c" and symbol == "*":
            text |= {"combine": "c_multiply(a, b)", "identity": "c_make(1, 0)"}
        return wanted, wanted, text

    return rule


_sum, _product = _accumulation("+"), _accumulation("*")


def _count(given: DType, wanted: DType | None) -> tuple[DType, DType, dict[str, Any]]:
    return BOOL, INDEX, _sum(BOOL, INDEX)[2] | {"item_type": "ulong"}


def _extreme(is_largest: bool, is_indexed: bool) -> Rule:
    """A NaN beats all numbers, as in NumPy."""

    def rule(given: DType, wanted: DType | None) -> tuple[DType, DType, dict[str, Any]]:
        low, high = ("b", "a") if is_largest else ("a", "b")
        beats = f"c_less({low}, {high})" if given.kind == "c" else f"{low} < {high}"
        if given.kind in "fc":
            prefix = "c_" * (given.kind == "c")
            beats = f"({beats}) | ({prefix}isnan(a) & !{prefix}isnan(b))"
        text = {**_formulas.plain_items(given), "body": "item = x", "precedes": beats}
        if is_indexed:
            return given, INDEX, text | {"store": "z = index", "flags": INDEXED}
        return given, given, text | {"store": "z = item"}

    return rule


def _mean(given: DType, wanted: DType | None) -> tuple[DType, DType, dict[str, Any]]:
    if wanted is None:
        wanted = given if given.kind in "fc" else DOUBLE
    return wanted, wanted, _sum(given, wanted)[2] | {"store": "z = (T)((T)item / divisor)"}


# Two parts' moments are merged as by Chan, Golub and LeVeque (1979), so one pass is enough.
_MOMENTS = """
typedef struct { T mean; R count, squares; } Moments;
K_FUNCTION Moments moments(T mean, R count, R squares) {
  const Moments it = {mean, count, squares};
  return it;
}
K_FUNCTION Moments merge(Moments a, Moments b) {
  const R count = a.count + b.count, share = b.count / count;
  const T gap = b.mean - a.mean;
  const R squares = a.squares + b.squares + SQUARE(gap) * (a.count * share);
  return moments(a.mean + gap * share, count, squares);
}
"""


def _spread(finish: str) -> Rule:
    def rule(given: DType, wanted: DType | None) -> tuple[DType, DType, dict[str, Any]]:
        result = real_of(given if wanted is None else wanted)
        seen = result if result.kind == "f" else DOUBLE
        square, is_finite = "(z * z)", "isfinite(x)"
        if given.kind == "c":
            seen = np.result_type(seen, 1j)
            square, is_finite = "(z.x * z.x + z.y * z.y)", "isfinite(x.x) && isfinite(x.y)"
        if wanted is None:
            result = real_of(seen)
        size = _formulas.plain_items(seen)["item_size"]
        text = {
            "preamble": f"#define SQUARE(z) {square}\n{_MOMENTS}",
            "item_type": "Moments",
            "item_size": size * (2 if seen.kind == "c" else 3),
            "body": f"item = moments(x, 1, {is_finite} ? 0 : NAN)",
            "combine": "merge(a, b)",
            "identity": "moments((T)0, 0, 0)",
            "store": f"z = ({C_TYPES[result]}){finish}(item.squares / divisor)",
        }
        return seen, result, text

    return rule


class _Reduction:
    def __init__(self, name: str, rule: Rule, dtype: DType | None = None) -> None:
        self._name, self._rule, self._dtype = name, rule, dtype
        self.plans: dict[int, Plan] = {}  # The extension's.
        self.as_type = cache(lambda dtype: _Reduction(name, rule, dtype))

    def plan(self, context: Context, kinds: tuple[int]) -> Plan:
        """The extension calls this with the number of the array's type."""
        given = DTYPES[kinds[0]]
        seen, result, text = self._rule(given, self._dtype)
        is_single = real_of(seen) in (HALF, SINGLE) or not context.has_doubles
        counted = SINGLE if is_single else DOUBLE
        variables = [
            Variable("x", seen, given),
            Variable("divisor", counted, counted, VALUE),
            Variable("z", result, result, WRITE),
        ]
        text["preamble"] = _formulas.declare_types(seen) + text.get("preamble", "")
        formula = _formulas.create(context, self._name, variables, **text)
        return formula, bytes(NUMBERS[it.stored] for it in variables)

    def run(
        self,
        x: Any,
        axis: Axes,
        dtype: DTypeLike | None,
        out: ndarray | None,
        keepdims: bool,
        correction: float = 0,
    ) -> ndarray:
        reduction = self if dtype is None else self.as_type(storable(dtype))
        result = _keel.quick_reduce(reduction, x, axis, keepdims, correction)
        if result is None:
            x = array_of(x)
            axes = None if axis is None else normalize_axis_tuple(axis, x.ndim)
            result = _keel.quick_reduce(reduction, x, axes, keepdims, correction)
            assert result is not None
        return result if out is None else deliver(result, out)


_SUM, _PROD = _Reduction("sum", _sum), _Reduction("prod", _product)
_ANY, _ALL = _Reduction("any", _sum, BOOL), _Reduction("all", _product, BOOL)
_MIN, _MAX = _Reduction("min", _extreme(False, False)), _Reduction("max", _extreme(True, False))
_ARGMIN = _Reduction("argmin", _extreme(False, True))
_ARGMAX = _Reduction("argmax", _extreme(True, True))
_COUNT, _MEAN = _Reduction("count_nonzero", _count), _Reduction("mean", _mean)
_VAR, _STD = _Reduction("var", _spread("")), _Reduction("std", _spread("sqrt"))


def _working_type(x: Any, dtype: DTypeLike | None, out: Any, *lowest: float) -> DTypeLike | None:
    """An output of a wider type gets its precision."""
    if dtype is None and isinstance(out, ndarray):
        return np.result_type(array_of(x).dtype, out.dtype, *lowest)
    return dtype


def sum(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    keepdims: bool = False,
) -> ndarray:
    return _SUM.run(x, axis, _working_type(x, dtype, out), out, keepdims)


def prod(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    keepdims: bool = False,
) -> ndarray:
    return _PROD.run(x, axis, _working_type(x, dtype, out), out, keepdims)


def mean(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    keepdims: bool = False,
) -> ndarray:
    return _MEAN.run(x, axis, _working_type(x, dtype, out, 1.0), out, keepdims)


def _correction(ddof: float, correction: float | None) -> float:
    if ddof and correction is not None:
        raise ValueError("give ddof or correction, but not both")
    return ddof if correction is None else correction


def var(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> ndarray:
    dtype = _working_type(x, dtype, out, 1.0)
    return _VAR.run(x, axis, dtype, out, keepdims, _correction(ddof, correction))


def std(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> ndarray:
    dtype = _working_type(x, dtype, out, 1.0)
    return _STD.run(x, axis, dtype, out, keepdims, _correction(ddof, correction))


def min(x: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    return _MIN.run(x, axis, None, out, keepdims)


def max(x: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    return _MAX.run(x, axis, None, out, keepdims)


def any(x: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    return _ANY.run(x, axis, None, out, keepdims)


def all(x: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    return _ALL.run(x, axis, None, out, keepdims)


def argmin(
    x: Any, axis: int | None = None, out: ndarray | None = None, *, keepdims: bool = False
) -> ndarray:
    return _ARGMIN.run(x, axis, None, out, keepdims)


def argmax(
    x: Any, axis: int | None = None, out: ndarray | None = None, *, keepdims: bool = False
) -> ndarray:
    return _ARGMAX.run(x, axis, None, out, keepdims)


def count_nonzero(x: Any, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    return _COUNT.run(x, axis, None, None, keepdims)


def _scan_formula(context: Context, rule: Rule, given: DType, dtype: DType) -> Formula:
    variables = Variable("x", dtype, given), Variable("z", dtype, dtype, WRITE)
    text = rule(given, dtype)[2]
    return _formulas.create(
        context, "cumulative", variables, preamble=_formulas.declare_types(dtype), **text
    )


def _scan(
    rule: Rule, x: ndarray, axis: int | None, dtype: DTypeLike | None, initial: int | None
) -> ndarray:
    if axis is None and x.ndim > 1:
        raise ValueError(f"an array of {x.ndim} dimensions needs an axis")
    x = x if x.ndim else x[None]
    axis = normalize_axis_index(axis or 0, x.ndim)
    dtype = rule(x.dtype, None if dtype is None else storable(dtype))[1]
    shape = tuple(size + (it == axis and initial is not None) for it, size in enumerate(x.shape))
    result = running = allocate(x._context, shape, dtype)
    if initial is not None:
        result[along(axis, 0)] = initial
        running = result[along(axis, slice(1, None))]
    formula = x._context.formula(_scan_formula, rule, x.dtype, dtype)
    _keel.array_scan(x.queue, formula, (x, running), 2, axis)
    return result


def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> ndarray:
    return _scan(_sum, array_of(x), axis, dtype, 0 if include_initial else None)


def cumulative_prod(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> ndarray:
    return _scan(_product, array_of(x), axis, dtype, 1 if include_initial else None)


def cumsum(
    x: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: ndarray | None = None
) -> ndarray:
    x = array_of(x).reshape(-1) if axis is None else array_of(x)
    return deliver(_scan(_sum, x, axis, _working_type(x, dtype, out), None), out)


def cumprod(
    x: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: ndarray | None = None
) -> ndarray:
    x = array_of(x).reshape(-1) if axis is None else array_of(x)
    return deliver(_scan(_product, x, axis, _working_type(x, dtype, out), None), out)

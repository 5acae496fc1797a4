"""NumPy's elementwise functions. NumPy itself says which types each works in."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from ._elementwise import Operand, Variable, apply, gather
from ._ndarray import ndarray
from ._programs import DOUBLE, DType, c_type


def _type_of(operand: Operand) -> DType | type:
    """Python's numbers give way to the types of arrays."""
    if isinstance(operand, ndarray | np.generic):
        return operand.dtype
    return int if isinstance(operand, int) else float


class Function:
    """Sets z from x and y, of type T. `by_kind` has other statements for kinds of dtype.

    Integers wrap round in the unsigned type U, since C leaves a signed overflow undefined.
    """

    def __init__(self, ufunc: np.ufunc, statement: str, **by_kind: str) -> None:
        self.__name__ = ufunc.__name__
        self._ufunc = ufunc
        self._statements = dict.fromkeys("biuf", statement) | {
            kind: text for kinds, text in by_kind.items() for kind in kinds
        }
        self._plan = cache(self._make_plan)

    def __repr__(self) -> str:
        return f"<keel.array.{self.__name__}>"

    def __call__(self, *arguments: Any, out: ndarray | None = None) -> ndarray:
        if len(arguments) != self._ufunc.nin:
            raise TypeError(
                f"{self.__name__} takes {self._ufunc.nin} arguments, not {len(arguments)}"
            )
        outputs = () if out is None else (out,)
        context, inputs = gather(arguments, outputs)
        statement, variables = self._plan(*self._types(inputs))
        if out is not None and not np.can_cast(variables[-1].dtype, out.dtype, "same_kind"):
            raise TypeError(
                f"cannot put the {variables[-1].dtype} of {self.__name__} in {out.dtype}"
            )
        return apply(self.__name__, statement, variables, context, inputs, outputs)[0]

    def _types(self, inputs: list[Operand]) -> list[Any]:
        return [_type_of(it) for it in inputs]

    def _statement(self, types: list[DType]) -> str:
        name, unsigned = c_type(types[0]), "ulong" if types[0].itemsize == 8 else "uint"
        return self._statements[types[0].kind].replace("T", name).replace("U", unsigned)

    def _make_plan(self, *given: Any) -> tuple[str, tuple[Variable, ...]]:
        *types, result = self._ufunc.resolve_dtypes((*given, None))
        inputs = (Variable(name, dtype) for name, dtype in zip("xy", types, strict=False))
        return self._statement(types), (*inputs, Variable("z", result, False, True))


class _Comparison(Function):
    """Compares integers by value, whatever their signs and sizes."""

    def __init__(self, ufunc: np.ufunc, symbol: str) -> None:
        super().__init__(ufunc, f"z = x {symbol} y")
        self._symbol = symbol

    def _types(self, inputs: list[Operand]) -> list[Any]:
        types = super()._types(inputs)
        if types == [int, int]:  # NumPy would compare them as objects.
            types = [np.dtype(np.int64)] * 2
        for place, value in enumerate(inputs):
            other = np.dtype(types[1 - place])
            if type(value) is int and other.kind in "iu":
                limits = np.iinfo(other)
                if not -(2**63) <= value < 2**64:
                    inputs[place], types[place] = math.inf if value > 0 else -math.inf, DOUBLE
                elif not limits.min <= value <= limits.max:
                    types[place] = np.dtype(np.int64 if value < 2**63 else np.uint64)
        return types

    def _statement(self, types: list[DType]) -> str:
        if types[0].kind == types[1].kind:
            return super()._statement(types)
        signed, order = ("x", "0 {} 1") if types[0].kind == "i" else ("y", "1 {} 0")
        return f"z = {signed} < 0 ? {order} : (ulong)x {{}} (ulong)y".format(*[self._symbol] * 2)


def _library(ufunc: np.ufunc, name: str = "", **by_kind: str) -> Function:
    return Function(
        ufunc, f"z = {name or ufunc.__name__}({', '.join('xy'[: ufunc.nin])})", **by_kind
    )


# An integer division by zero would end the process on a CPU. NumPy gives 0.
_ROUNDS_UP = "m != 0 && (m < 0) != (y < 0)"
_FLOOR_DIVISION = f"""
  T m = fmod(x, y), q = (x - m) / y - (T)({_ROUNDS_UP}), low = floor(q);
  z = y == 0 ? x / y : q == 0 ? copysign((T)0, x / y) : low + (T)(2 * (q - low) > 1)"""
_INTEGER_POWER = """
  z = 1;
  U square = (U)x;
  for (T bits = y; bits > 0; bits >>= 1, square *= square) if (bits & 1) z = (U)z * square;"""

add = Function(np.add, "z = x + y", i="z = (U)x + (U)y")
subtract = Function(np.subtract, "z = x - y", i="z = (U)x - (U)y")
multiply = Function(np.multiply, "z = x * y", iu="z = (U)x * (U)y")
divide = true_divide = Function(np.divide, "z = x / y")
floor_divide = Function(
    np.floor_divide,
    _FLOOR_DIVISION,
    i=f"if (y != 0 && y != -1) {{ T m = x % y; z = x / y - ({_ROUNDS_UP}); }}"
    "if (y == -1) z = 0 - (U)x",
    u="if (y != 0) z = x / y",
)
remainder = mod = Function(
    np.remainder,
    f"T m = fmod(x, y); z = m == 0 ? copysign(m, y) : {_ROUNDS_UP} ? m + y : m",
    i=f"if (y != 0 && y != -1) {{ T m = x % y; z = {_ROUNDS_UP} ? m + y : m; }}",
    u="if (y != 0) z = x % y",
)
power = Function(
    np.power,
    "z = y == 2 ? x * x : pow(x, y)",
    i=_INTEGER_POWER + "if (y < 0) z = x == 1 || x == -1 ? (y & 1 ? x : 1) : 0",
    u=_INTEGER_POWER,
)
negative = Function(np.negative, "z = -x", i="z = 0 - (U)x")
positive = Function(np.positive, "z = x")
square = Function(np.square, "z = x * x", iu="z = (U)x * (U)x")
absolute = Function(np.absolute, "z = x", f="z = fabs(x)", i="z = x < 0 ? 0 - (U)x : (U)x")
sign = Function(np.sign, "z = (x > 0) - (x < 0)", f="z = isnan(x) ? x : (T)((x > 0) - (x < 0))")
maximum = Function(np.maximum, "z = x > y ? x : y", f="z = x > y || isnan(x) ? x : y")
minimum = Function(np.minimum, "z = x < y ? x : y", f="z = x < y || isnan(x) ? x : y")

sqrt, cbrt, hypot, copysign = map(_library, (np.sqrt, np.cbrt, np.hypot, np.copysign))
exp, exp2, expm1 = map(_library, (np.exp, np.exp2, np.expm1))
log, log2, log10, log1p = map(_library, (np.log, np.log2, np.log10, np.log1p))
sin, cos, tan, sinh, cosh, tanh = map(_library, (np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh))
arcsin, arccos = _library(np.arcsin, "asin"), _library(np.arccos, "acos")
arctan, arctan2 = _library(np.arctan, "atan"), _library(np.arctan2, "atan2")
floor, ceil, trunc, rint = (
    _library(it, biu="z = x") for it in (np.floor, np.ceil, np.trunc, np.rint)
)
isnan, isinf = _library(np.isnan, biu="z = 0"), _library(np.isinf, biu="z = 0")
isfinite = _library(np.isfinite, biu="z = 1")

equal, not_equal = _Comparison(np.equal, "=="), _Comparison(np.not_equal, "!=")
less, less_equal = _Comparison(np.less, "<"), _Comparison(np.less_equal, "<=")
greater, greater_equal = _Comparison(np.greater, ">"), _Comparison(np.greater_equal, ">=")

logical_and = Function(np.logical_and, "z = x != 0 && y != 0")
logical_or = Function(np.logical_or, "z = x != 0 || y != 0")
logical_xor = Function(np.logical_xor, "z = (x != 0) != (y != 0)")
logical_not = Function(np.logical_not, "z = x == 0")
bitwise_and = Function(np.bitwise_and, "z = x & y")
bitwise_or = Function(np.bitwise_or, "z = x | y")
bitwise_xor = Function(np.bitwise_xor, "z = x ^ y")
invert = Function(np.invert, "z = ~x", b="z = x == 0")
left_shift = Function(np.left_shift, "if ((ulong)y < 8 * sizeof(T)) z = x << y")
right_shift = Function(np.right_shift, "z = (ulong)y < 8 * sizeof(T) ? x >> y : (T)-(x < 0)")


def where(condition: Any, x: Any, y: Any) -> ndarray:
    context, inputs = gather((condition, x, y))
    dtype = np.result_type(*(it.dtype if isinstance(it, ndarray) else it for it in inputs[1:]))
    variables = (
        Variable("c", np.dtype(bool)),
        Variable("x", dtype),
        Variable("y", dtype),
        Variable("z", dtype, False, True),
    )
    return apply("where", "z = c ? x : y", variables, context, inputs)[0]


def clip(x: Any, min: Any = None, max: Any = None, *, out: ndarray | None = None) -> ndarray:
    if isinstance(x, ndarray | np.ndarray) and x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)  # A bound beyond these binds nothing.
        min = None if type(min) is int and min <= limits.min else min
        max = None if type(max) is int and max >= limits.max else max
    if max is None:
        return positive(x, out=out) if min is None else maximum(x, min, out=out)
    return minimum(x if min is None else maximum(x, min), max, out=out)

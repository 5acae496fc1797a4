"""NumPy's elementwise functions. NumPy itself says which types each works in."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ._dtypes import BOOL, INDEX, SINGLE, DType, result_type
from ._elementwise import OperandType, Operation, array_of, arrays_of, deliver, gather, promote
from ._ndarray import ndarray


class Function(Operation):
    """`by_kind` has other statements for kinds of dtype. Complex numbers need one of their own."""

    def __init__(self, ufunc: np.ufunc, statement: str, **by_kind: str) -> None:
        super().__init__(ufunc.__name__)
        self._ufunc = ufunc
        self._statements = dict.fromkeys("biuf", statement) | {
            kind: text for kinds, text in by_kind.items() for kind in kinds
        }

    def resolve(self, types: list[OperandType], out: DType | None) -> tuple[str, list[DType]]:
        seen = list(self._ufunc.resolve_dtypes((*types, None)))
        if out is not None and not np.can_cast(seen[-1], out, "same_kind"):
            raise TypeError(f"cannot put the {seen[-1]} of {self.__name__} in {out}")
        return self._statements[seen[0].kind], seen


class Unary(Function):
    def __call__(self, x: Any, /, *, out: ndarray | None = None) -> ndarray:
        return self.apply(out, x)


class Binary(Function):
    def __call__(self, x1: Any, x2: Any, /, *, out: ndarray | None = None) -> ndarray:
        return self.apply(out, x1, x2)


class _Comparison(Binary):
    """Compares integers by value, whatever their signs and sizes."""

    def __init__(self, ufunc: np.ufunc, symbol: str, for_complex: str) -> None:
        super().__init__(ufunc, f"z = x {symbol} y", c=f"z = {for_complex}")
        self._symbol = symbol

    def __call__(self, x1: Any, x2: Any, /, *, out: ndarray | None = None) -> ndarray:
        try:
            return self.apply(out, x1, x2)
        except OverflowError:
            return self.apply(out, *map(_widened, (x1, x2)))

    def resolve(self, types: list[OperandType], out: DType | None) -> tuple[str, list[DType]]:
        if all(it is int for it in types):  # NumPy would compare them as objects.
            types = [INDEX, INDEX]
        statement, seen = super().resolve(types, out)
        if seen[0].kind != seen[1].kind:
            signed, order = ("x", "0 {} 1") if seen[0].kind == "i" else ("y", "1 {} 0")
            statement = f"z = {signed} < 0 ? {order} : (ulong)x {{}} (ulong)y"
        return statement.replace("{}", self._symbol), seen


def _widened(value: Any) -> Any:
    """A Python integer as a number that compares in the same way, and has a type of its own."""
    if type(value) is not int:
        return value
    if -(2**63) <= value < 2**64:
        return np.int64(value) if value < 2**63 else np.uint64(value)
    return np.float64(math.inf if value > 0 else -math.inf)


class _Logical(Function):
    """Sees each input as a boolean."""

    def resolve(self, types: list[OperandType], out: DType | None) -> tuple[str, list[DType]]:
        return super().resolve([BOOL] * len(types), out)


class _LogicalUnary(_Logical, Unary):
    pass


class _LogicalBinary(_Logical, Binary):
    pass


def _library(ufunc: np.ufunc, name: str = "", **by_kind: str) -> Unary:
    """A function that OpenCL C has, and complex.cl too if NumPy takes complex numbers."""
    name = name or ufunc.__name__
    return Unary(ufunc, f"z = {name}(x)", **{"c": f"z = c_{name}(x)", **by_kind})


# C leaves an integer division by zero undefined. NumPy gives 0.
_ROUNDS_UP = "m != 0 && (m < 0) != (y < 0)"
_FLOOR_DIVISION = f"""
  T m = fmod(x, y), q = (x - m) / y - (T)({_ROUNDS_UP}), low = floor(q);
  z = y == 0 ? x / y : q == 0 ? copysign((T)0, x / y) : low + (T)(2 * (q - low) > 1)"""
_INTEGER_POWER = """
  z = 1;
  U square = (U)x;
  for (T bits = y; bits > 0; bits >>= 1, square *= square) if (bits & 1) z = (U)z * square;"""

add = Binary(np.add, "z = x + y", i="z = (U)x + (U)y", c="z = x + y")
subtract = Binary(np.subtract, "z = x - y", i="z = (U)x - (U)y", c="z = x - y")
multiply = Binary(np.multiply, "z = x * y", iu="z = (U)x * (U)y", c="z = c_multiply(x, y)")
divide = Binary(np.divide, "z = x / y", c="z = c_divide(x, y)")
floor_divide = Binary(
    np.floor_divide,
    _FLOOR_DIVISION,
    i=f"if (y != 0 && y != -1) {{ T m = x % y; z = x / y - ({_ROUNDS_UP}); }}"
    "if (y == -1) z = 0 - (U)x",
    u="if (y != 0) z = x / y",
)
remainder = Binary(
    np.remainder,
    f"T m = fmod(x, y); z = m == 0 ? copysign(m, y) : {_ROUNDS_UP} ? m + y : m",
    i=f"if (y != 0 && y != -1) {{ T m = x % y; z = {_ROUNDS_UP} ? m + y : m; }}",
    u="if (y != 0) z = x % y",
)
power = Binary(
    np.power,
    "z = y == 2 ? x * x : pow(x, y)",
    i=_INTEGER_POWER + "if (y < 0) z = x == 1 || x == -1 ? (y & 1 ? x : 1) : 0",
    u=_INTEGER_POWER,
    c="z = c_pow(x, y)",
)
negative = Unary(np.negative, "z = -x", i="z = 0 - (U)x", c="z = -x")
positive = Unary(np.positive, "z = x", c="z = x")
conj = Unary(np.conjugate, "z = x", c="z = c_make(x.x, -x.y)")
square = Unary(np.square, "z = x * x", iu="z = (U)x * (U)x", c="z = c_multiply(x, x)")
reciprocal = Unary(
    np.reciprocal, "z = 1 / x", iu="if (x != 0) z = 1 / x", c="z = c_divide(c_make(1, 0), x)"
)
absolute = Unary(
    np.absolute, "z = x", f="z = fabs(x)", i="z = x < 0 ? 0 - (U)x : (U)x", c="z = c_abs(x)"
)
sign = Unary(
    np.sign,
    "z = (x > 0) - (x < 0)",
    f="z = isnan(x) ? x : (T)((x > 0) - (x < 0))",
    c="z = c_sign(x)",
)
maximum, minimum = (
    Binary(
        ufunc,
        f"z = {a} < {b} ? x : y",
        f=f"z = {a} < {b} || isnan(x) ? x : y",
        c=f"if (c_less({a}, {b}) || c_isnan(x)) z = x; else z = y",
    )
    for ufunc, a, b in [(np.maximum, "y", "x"), (np.minimum, "x", "y")]
)

sqrt, cbrt = _library(np.sqrt), _library(np.cbrt)
exp, expm1, log, log1p = map(_library, (np.exp, np.expm1, np.log, np.log1p))
exp2 = _library(np.exp2, c="z = c_exp(x * LN2)")
log2 = _library(np.log2, c="z = c_log(x) / LN2")
log10 = _library(np.log10, c="z = c_log(x) / log((R)10)")
sin, cos, tan, sinh, cosh, tanh = map(_library, (np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh))
asin, acos, atan, asinh, acosh, atanh = (
    _library(it, it.__name__.replace("arc", "a"))
    for it in (np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arccosh, np.arctanh)
)
floor, ceil, trunc = (_library(it, biu="z = x") for it in (np.floor, np.ceil, np.trunc))
rint = _library(np.rint, c="z = c_make(rint(x.x), rint(x.y))")
signbit = Unary(np.signbit, "z = signbit(x)")
isnan, isinf = _library(np.isnan, biu="z = 0"), _library(np.isinf, biu="z = 0")
isfinite = _library(np.isfinite, biu="z = 1", c="z = isfinite(x.x) && isfinite(x.y)")
atan2, hypot = Binary(np.arctan2, "z = atan2(x, y)"), Binary(np.hypot, "z = hypot(x, y)")
copysign = Binary(np.copysign, "z = copysign(x, y)")
logaddexp = Binary(
    np.logaddexp, "z = x == y ? x + LN2 : (x > y ? x : y) + log1p(exp(-fabs(x - y)))"
)


class _NextAfter(Binary):
    def resolve(self, types: list[OperandType], out: DType | None) -> tuple[str, list[DType]]:
        statement, seen = super().resolve(types, out)
        if seen[0].itemsize < SINGLE.itemsize:  # The next float would round back to this float16.
            statement = """
              const int step = (x < y) == (x > 0) ? 1 : -1;
              const uint bits = x == 0 ? (y < 0 ? 0x8001 : 1) : k_to_half(x) + step;
              z = x == y ? y : isnan(x) || isnan(y) ? NAN : k_from_half(bits)"""
        return statement, seen


nextafter = _NextAfter(np.nextafter, "z = nextafter(x, y)")

equal = _Comparison(np.equal, "==", "c_equal(x, y)")
not_equal = _Comparison(np.not_equal, "!=", "!c_equal(x, y)")
less = _Comparison(np.less, "<", "c_less(x, y)")
less_equal = _Comparison(np.less_equal, "<=", "c_less(x, y) || c_equal(x, y)")
greater = _Comparison(np.greater, ">", "c_less(y, x)")
greater_equal = _Comparison(np.greater_equal, ">=", "c_less(y, x) || c_equal(x, y)")

logical_and = _LogicalBinary(np.logical_and, "z = x & y")
logical_or = _LogicalBinary(np.logical_or, "z = x | y")
logical_xor = _LogicalBinary(np.logical_xor, "z = x ^ y")
logical_not = _LogicalUnary(np.logical_not, "z = x == 0")
bitwise_and = Binary(np.bitwise_and, "z = x & y")
bitwise_or = Binary(np.bitwise_or, "z = x | y")
bitwise_xor = Binary(np.bitwise_xor, "z = x ^ y")
invert = Unary(np.invert, "z = ~x", b="z = x == 0")
left_shift = Binary(np.left_shift, "if ((ulong)y < 8 * sizeof(T)) z = x << y")
right_shift = Binary(np.right_shift, "z = (ulong)y < 8 * sizeof(T) ? x >> y : (T)-(x < 0)")


class _Choice(Operation):
    def resolve(self, types: list[OperandType], out: DType | None) -> tuple[str, list[DType]]:
        dtype = promote(types[:2])
        return "if (w) z = x; else z = y", [dtype, dtype, BOOL, dtype]


_choose = _Choice("where")


def where(condition: Any, x: Any, y: Any) -> ndarray:
    return _choose.apply(None, x, y, condition)


def clip(x: Any, min: Any = None, max: Any = None, *, out: ndarray | None = None) -> ndarray:
    if isinstance(x, ndarray | np.ndarray) and x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)  # A bound beyond these binds nothing.
        min = None if type(min) is int and min <= limits.min else min
        max = None if type(max) is int and max >= limits.max else max
    if max is None:
        return positive(x, out=out) if min is None else maximum(x, min, out=out)
    return minimum(x if min is None else maximum(x, min), max, out=out)


def round(x: Any, /, decimals: int = 0, out: ndarray | None = None) -> ndarray:
    """To the nearest, and from midway to the even one."""
    x, decimals = array_of(x), operator.index(decimals)
    if x.dtype.kind in "iu" and decimals >= 0:
        return positive(x, out=out)
    if decimals == 0:
        return rint(x, out=out)
    scale = 10.0 ** abs(decimals)
    rounded = rint(x * scale) / scale if decimals > 0 else rint(x / scale) * scale
    return deliver(rounded.astype(x.dtype, copy=False), out)


def real(x: Any, /) -> ndarray:
    return array_of(x).real


def imag(x: Any, /) -> ndarray:
    return array_of(x).imag


def angle(x: Any, /) -> ndarray:
    return atan2(imag(x), real(x))


def isclose(
    x1: Any, x2: Any, /, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> ndarray:
    operands = gather((x1, x2))[1]
    dtype = result_type(*operands, 1.0)  # An integer's difference could wrap round.
    a, b = (it.astype(dtype, copy=False) for it in arrays_of(*operands))
    close = (absolute(subtract(a, b)) <= atol + rtol * absolute(b)) & isfinite(b) | equal(a, b)
    return close | isnan(a) & isnan(b) if equal_nan else close


def allclose(
    x1: Any, x2: Any, /, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> ndarray:
    return isclose(x1, x2, rtol, atol, equal_nan).all()

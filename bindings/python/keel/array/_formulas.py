"""Writes formulas for the array primitives: the OpenCL C that says what happens to one element.

An element has a stored type, and a C type that it is computed in. They differ for float16, which is
stored as bits and computed with as float. A complex number is a vector of two.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from .. import _keel
from ._context import Context, Formula
from ._dtypes import DTYPES, HALF, DType, real_of

READ, WRITE, UPDATE, VALUE, POINTER = range(5)  # keel_access_t
INDEXED, NUMERIC_ORDER = 1, 4  # Flags of keel_formula_desc_t

_C_NAMES = "uchar char uchar short ushort int uint long ulong float float double float2 double2"
C_TYPES: dict[DType, str] = dict(zip(DTYPES[1:], _C_NAMES.split(), strict=True))

# Rounds to an odd last bit, so that the second rounding, to float16, sees no false tie.
_TOWARD_HALF = """
K_FUNCTION float k_toward_half(double value) {
  const float nearest = (float)value;
  const uint inward = as_uint(nearest) - (fabs((double)nearest) > fabs(value) ? 1 : 0);
  return (double)nearest == value ? nearest : as_float(inward | 1);
}
"""


class Variable(NamedTuple):
    name: str
    dtype: DType  # What the formula's text sees.
    stored: DType  # What the operand holds.
    access: int = READ


def convert(value: str, source: DType, target: DType) -> str:
    """Between the C types of two dtypes, as `astype` does. `value` is a name."""
    if source == target:
        return value
    part = C_TYPES[real_of(target)]
    if target.kind == "c":
        real, imaginary = (f"{value}.x", f"{value}.y") if source.kind == "c" else (value, "0")
        return f"({C_TYPES[target]})(({part}){real}, ({part}){imaginary})"
    if source.kind == "c" and target.kind == "b":
        return f"(uchar)({value}.x != 0 || {value}.y != 0)"
    if source.kind == "c":
        return convert(f"{value}.x", real_of(source), target)
    if target == HALF and source.kind == "f" and source.itemsize == 8:
        return f"k_toward_half({value})"
    return f"({part})({value}{' != 0' if target.kind == 'b' else ''})"


def load(element: str, stored: DType, target: DType) -> str:
    if stored.kind == "b":  # Any byte but zero is true, as in NumPy.
        element = f"(uchar)({element} != 0)"
    return convert(f"k_from_half({element})" if stored == HALF else element, stored, target)


def store(value: str, source: DType, stored: DType) -> str:
    value = convert(f"(uchar)({value} != 0)" if source.kind == "b" else value, source, stored)
    return f"k_to_half({value})" if stored == HALF else value


@cache
def _complex_functions() -> str:
    return resources.files(__package__).joinpath("complex.cl").read_text()


def declare_types(dtype: DType) -> str:
    """Names the C type T, and the type R of its real part.

    Integers also get the unsigned type U, in which they wrap round: C leaves a signed overflow
    undefined. Floats get PI and LN2, and complex numbers the functions of complex.cl.
    """
    text = f"typedef {C_TYPES[dtype]} T;\ntypedef {C_TYPES[real_of(dtype)]} R;\n"
    is_long = real_of(dtype).itemsize == 8
    if dtype.kind in "biu":
        return text + f"typedef {'ulong' if is_long else 'uint'} U;\n"
    suffix = "" if is_long else "_F"
    text += f"#define PI M_PI{suffix}\n#define LN2 M_LN2{suffix}\n"
    if dtype.kind == "c":
        text += f"#define IS_DOUBLE {int(is_long)}\n{_complex_functions()}"
    return text


def precedes(dtype: DType, a: str, b: str) -> str:
    """NumPy's order for sorting, in which NaNs come last."""
    if dtype.kind == "c":
        return f"c_precedes({a}, {b})"
    return f"(!({a} >= {b}) & ({a} == {a}))" if dtype.kind == "f" else f"({a} < {b})"


def _around(statements: str, variables: Iterable[Variable]) -> str:
    """Converts the variables from their stored types before the statements, and back after them."""
    before, after = "", ""
    for name, dtype, stored, access in variables:
        if access == POINTER:
            continue
        value = f"({C_TYPES[dtype]})0" if access == WRITE else load(f"k_raw_{name}", stored, dtype)
        before += f"{'const ' * (access in (READ, VALUE))}{C_TYPES[dtype]} {name} = {value};\n"
        if access in (WRITE, UPDATE):
            after += f"k_raw_{name} = {store(name, dtype, stored)};\n"
    return f"{before}{{\n{statements}\n;}}\n{after}"


def create(
    context: Context,
    name: str,
    variables: Sequence[Variable],
    body: str,
    preamble: str = "",
    **items: Any,
) -> Formula:
    """`items` has the further fields of keel_formula_desc_t, for a reduction, a scan or a sort."""
    if items:
        body = _around(body, (it for it in variables if it.access in (READ, VALUE)))
        items["store"] = _around(items["store"], (it for it in variables if it.access != READ))
    else:
        body = _around(body, variables)
    if "k_toward_half" in body + items.get("store", ""):
        preamble = _TOWARD_HALF + preamble
    described = [
        {
            "access": it.access,
            "name": it.name if it.access == POINTER else f"k_raw_{it.name}",
            "type": "ushort" if it.stored == HALF else C_TYPES[it.stored],
            "size": it.stored.itemsize,
        }
        for it in variables
    ]
    text = {"name": name, "preamble": preamble, "body": body, **items}
    return _keel.formula_create(
        context.primitives, {"variables": described, "variable_count": len(described), **text}
    )


def plain_items(dtype: DType) -> dict[str, Any]:
    """The fields for items of the type T."""
    return {"item_type": "T", "item_size": 4 if dtype == HALF else dtype.itemsize}

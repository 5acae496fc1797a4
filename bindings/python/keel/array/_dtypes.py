"""The types of elements, which are NumPy's, and the standard's questions about them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _keel
from .._modules import SCALAR_TYPES

DType = np.dtype[Any]

# By the numbers that the extension has for them: keel_scalar_type_t, and then the complex types.
DTYPES: tuple[DType, ...] = tuple(
    np.dtype(it) for it in ("object", *SCALAR_TYPES[1:13], "complex64", "complex128")
)
NUMBERS = {dtype: number for number, dtype in enumerate(DTYPES) if number}

BOOL, INDEX, BITS = np.dtype(bool), np.dtype(np.int64), np.dtype(np.uint64)
HALF, SINGLE, DOUBLE = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)


def storable(given: DTypeLike | None) -> DType:
    dtype: DType = np.dtype(given)
    if dtype in NUMBERS:
        return dtype
    if dtype.newbyteorder("=") not in NUMBERS:
        raise TypeError(f"an array holds numbers of the sizes that GPUs have, not {dtype}")
    return dtype.newbyteorder("=")


def real_of(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def _dtype_of(value: Any) -> Any:
    return value.dtype if isinstance(value, _keel.Array) else value


def result_type(*arrays_and_dtypes: Any) -> DType:
    return np.result_type(*map(_dtype_of, arrays_and_dtypes))


def can_cast(from_: Any, to: DTypeLike, /, casting: Any = "safe") -> bool:
    return np.can_cast(_dtype_of(from_), to, casting)


def isdtype(dtype: Any, kind: Any) -> bool:
    return np.isdtype(dtype, kind)


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float
    dtype: DType


def finfo(type: Any, /) -> FloatInfo:
    info = np.finfo(_dtype_of(type))
    limits = info.eps, info.max, info.min, info.smallest_normal, info.tiny
    eps, highest, lowest, smallest_normal, tiny = map(float, limits)
    return FloatInfo(info.bits, eps, highest, lowest, smallest_normal, tiny, info.dtype)


def iinfo(type: Any, /) -> np.iinfo[Any]:
    return np.iinfo(_dtype_of(type))

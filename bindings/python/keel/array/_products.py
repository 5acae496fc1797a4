"""Matrix products, and the products that can be put as one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _keel
from . import _maths
from ._dtypes import result_type
from ._elementwise import arrays_of, deliver
from ._manipulation import moveaxis
from ._ndarray import ndarray


def matmul(x1: Any, x2: Any, /, out: ndarray | None = None) -> ndarray:
    """As NumPy's: leading axes broadcast, and a vector counts as a row or a column."""
    result = _keel.quick_matmul(x1, x2)
    if result is None:
        a, b = arrays_of(x1, x2)
        dtype = result_type(a, b)
        result = _keel.quick_matmul(a.astype(dtype, copy=False), b.astype(dtype, copy=False))
    if result is None:
        raise ValueError("matmul does not take scalars")
    if isinstance(out, ndarray) and not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"cannot put the {result.dtype} of matmul in {out.dtype}")
    return deliver(result, out)


def tensordot(x1: Any, x2: Any, /, axes: int | Sequence[Any] = 2) -> ndarray:
    a, b = arrays_of(x1, x2)
    left, right = axes if isinstance(axes, Sequence) else (range(-axes, 0), range(axes))
    left, right = normalize_axis_tuple(left, a.ndim), normalize_axis_tuple(right, b.ndim)
    terms = [a.shape[it] for it in left]
    if terms != [b.shape[it] for it in right]:
        raise ValueError(f"cannot sum the shapes {a.shape} over {left} and {b.shape} over {right}")
    a, b = moveaxis(a, left, range(-len(left), 0)), moveaxis(b, right, range(len(right)))
    rows, columns = a.shape[: a.ndim - len(left)], b.shape[len(right) :]
    count = math.prod(terms)
    product = matmul(a.reshape(math.prod(rows), count), b.reshape(count, math.prod(columns)))
    return product.reshape(rows + columns)


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> ndarray:
    a, b = (moveaxis(it, axis, -1) for it in arrays_of(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"the vectors have the sizes {a.shape[-1]} and {b.shape[-1]}")
    a = _maths.conj(a) if a.dtype.kind == "c" else a
    product = matmul(a[..., None, :], b[..., None])
    return product.reshape(product.shape[:-2])


def dot(x1: Any, x2: Any, /, out: ndarray | None = None) -> ndarray:
    a, b = arrays_of(x1, x2)
    if not (a.ndim and b.ndim):
        return _maths.multiply(a, b, out=out)
    return matmul(a, b, out) if b.ndim <= 2 else deliver(tensordot(a, b, (-1, -2)), out)


def outer(x1: Any, x2: Any, /) -> ndarray:
    a, b = arrays_of(x1, x2)
    return _maths.multiply(a.reshape(a.size, 1), b.reshape(b.size))

"""Rearranges arrays: as views where strides can do it, and otherwise by copies."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import _layout, _maths
from ._creation import arange, asarray, empty
from ._dtypes import BOOL, INDEX, result_type
from ._elementwise import array_of, arrays_of
from ._indexing import pick
from ._layout import Shape, ShapeLike, along
from ._ndarray import ndarray
from ._reductions import cumulative_sum
from ._sorting import searchsorted

Axes = int | Sequence[int]


def reshape(x: Any, /, shape: ShapeLike, *, copy: bool | None = None) -> ndarray:
    return asarray(x).reshape(shape, copy=copy)


def ravel(x: Any, /) -> ndarray:
    return asarray(x).ravel()


def transpose(x: Any, /, axes: ShapeLike | None = None) -> ndarray:
    return asarray(x).transpose(axes)


def matrix_transpose(x: Any, /) -> ndarray:
    return asarray(x).mT


def swapaxes(x: Any, /, axis1: int, axis2: int) -> ndarray:
    x = asarray(x)
    order = list(range(x.ndim))
    first, second = (normalize_axis_index(it, x.ndim) for it in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(x, tuple(order))


def moveaxis(x: Any, source: Axes, destination: Axes, /) -> ndarray:
    x = asarray(x)
    sources, places = (normalize_axis_tuple(it, x.ndim) for it in (source, destination))
    if len(sources) != len(places):
        raise ValueError(f"{len(sources)} axes cannot go to {len(places)} places")
    moved, others = (
        dict(zip(places, sources, strict=True)),
        (it for it in range(x.ndim) if it not in sources),
    )
    return transpose(x, tuple(moved[it] if it in moved else next(others) for it in range(x.ndim)))


def expand_dims(x: Any, /, axis: Axes = 0) -> ndarray:
    array = asarray(x)
    rank = array.ndim + len(_layout.as_tuple(axis))
    added = normalize_axis_tuple(axis, rank)
    return array[(*(None if it in added else slice(None) for it in range(rank)), ...)]


def squeeze(x: Any, /, axis: Axes | None = None) -> ndarray:
    array = asarray(x)
    single = [it for it, size in enumerate(array.shape) if size == 1]
    dropped = single if axis is None else normalize_axis_tuple(axis, array.ndim)
    if not set(dropped) <= set(single):
        raise ValueError(f"the shape {array.shape} does not have size 1 along {axis}")
    return array[(*(0 if it in dropped else slice(None) for it in range(array.ndim)), ...)]


def flip(x: Any, /, axis: Axes | None = None) -> ndarray:
    array = asarray(x)
    axes = range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim)
    return array[(*(slice(None, None, -1 if it in axes else 1) for it in range(array.ndim)), ...)]


def diagonal(x: Any, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    offset = operator.index(offset)
    corner = moveaxis(x, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    shape, steps = corner.shape, corner._steps
    return corner._view((*shape[:-2], min(shape[-2:])), (*steps[:-2], sum(steps[-2:])))


def broadcast_shapes(*shapes: ShapeLike) -> Shape:
    return np.broadcast_shapes(*map(_layout.checked_shape, shapes))


def broadcast_to(x: Any, /, shape: ShapeLike) -> ndarray:
    source, wanted = asarray(x), _layout.checked_shape(shape)
    view = source._view(wanted, _layout.broadcast_strides(source.shape, source._steps, wanted))
    view._writeable = False
    return view


def broadcast_arrays(*arrays: Any) -> tuple[ndarray, ...]:
    given = arrays_of(*arrays)
    shape = broadcast_shapes(*(it.shape for it in given))
    return tuple(it if it.shape == shape else broadcast_to(it, shape) for it in given)


def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[ndarray, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"the indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = (
        line.reshape(tuple(line.size if it == axis else 1 for it in range(len(axes))))
        for line, axis in zip(arrays_of(*arrays), axes, strict=True)
    )
    return tuple(it.copy() for it in broadcast_arrays(*lines))


def concatenate(arrays: Iterable[Any], axis: int | None = 0) -> ndarray:
    parts = arrays_of(*arrays)
    if not parts:
        raise ValueError("there is no array to concatenate")
    if axis is None:
        parts, axis = [it.reshape(-1) for it in parts], 0
    first = parts[0]
    axis = normalize_axis_index(axis, first.ndim)
    if len({(it.ndim, it.shape[:axis], it.shape[axis + 1 :]) for it in parts}) > 1:
        raise ValueError(f"the shapes {[it.shape for it in parts]} differ outside axis {axis}")
    shape = *first.shape[:axis], sum(it.shape[axis] for it in parts), *first.shape[axis + 1 :]
    result = empty(shape, result_type(*{it.dtype for it in parts}), device=first.device)
    start = 0
    for part in parts:
        result[along(axis, slice(start, start := start + part.shape[axis]))] = part
    return result


def stack(arrays: Iterable[Any], /, axis: int = 0) -> ndarray:
    return concatenate([expand_dims(it, axis) for it in arrays_of(*arrays)], axis)


def vstack(arrays: Iterable[Any], /) -> ndarray:
    return concatenate(it if it.ndim > 1 else it.reshape(1, it.size) for it in arrays_of(*arrays))


def hstack(arrays: Iterable[Any], /) -> ndarray:
    parts = [it if it.ndim else it[None] for it in arrays_of(*arrays)]
    return concatenate(parts, int(any(it.ndim > 1 for it in parts)))


def unstack(x: Any, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    moved = moveaxis(x, axis, 0)
    return tuple(moved[it, ...] for it in range(len(moved)))


def split(x: Any, sections: int | Sequence[int], /, axis: int = 0) -> list[ndarray]:
    """Views of equal parts, or of those between the given positions."""
    array = asarray(x)
    axis = normalize_axis_index(axis, array.ndim)
    size = array.shape[axis]
    if np.ndim(sections) > 0:
        ends = [0, *_layout.as_tuple(sections), size]
    elif (count := _layout.as_tuple(sections)[0]) > 0 and size % count == 0:
        ends = [size // count * it for it in range(count + 1)]
    else:
        raise ValueError(f"an axis of size {size} cannot be split into {count} equal parts")
    return [array[along(axis, slice(start, end))] for start, end in pairwise(ends)]


def roll(x: Any, /, shift: Axes, axis: Axes | None = None) -> ndarray:
    array = asarray(x)
    if axis is None:
        return roll(array.reshape(-1), shift, 0).reshape(array.shape)
    result = array
    for steps, given in np.broadcast(_layout.as_tuple(shift), _layout.as_tuple(axis)):
        it = normalize_axis_index(int(given), array.ndim)
        cut = -int(steps) % max(array.shape[it], 1)
        result = concatenate(split(result, [cut], it)[::-1], it)
    return array.copy() if result is array else result


def tile(x: Any, repetitions: ShapeLike, /) -> ndarray:
    array, counts = asarray(x), _layout.checked_shape(repetitions)
    rank = max(array.ndim, len(counts))
    counts, sizes = ((1,) * (rank - len(it)) + it for it in (counts, array.shape))
    spread = array.reshape(tuple(it for size in sizes for it in (1, size)))
    repeated = broadcast_to(
        spread, tuple(it for pair in zip(counts, sizes, strict=True) for it in pair)
    )
    return repeated.copy().reshape(tuple(map(math.prod, zip(counts, sizes, strict=True))))


def repeat(x: Any, repeats: Any, /, axis: int | None = None) -> ndarray:
    array = asarray(x).reshape(-1) if axis is None else asarray(x)
    axis = normalize_axis_index(axis or 0, array.ndim)
    before, size, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    counts = repeats if isinstance(repeats, ndarray) else np.asarray(repeats)
    if counts.size and counts.dtype.kind not in "biu":
        raise TypeError(f"the repeats must be integers, not {counts.dtype}")
    if counts.shape not in ((), (1,), (size,)):
        raise ValueError(f"an axis of size {size} cannot take repeats of the shape {counts.shape}")
    if counts.size and int(counts.min()) < 0:
        raise ValueError("the repeats cannot be negative")
    if counts.size == 1:
        count = int(counts.item())
        repeated = broadcast_to(expand_dims(array, axis + 1), (*before, size, count, *after))
        return repeated.copy().reshape((*before, size * count, *after))
    ends = cumulative_sum(arrays_of(array, counts)[1], dtype=INDEX)
    places = arange(int(ends[-1]) if size else 0, device=array.device)
    return pick(array, searchsorted(ends, places, "right"), axis)


def _triangle(x: ndarray, k: int, keeps: Any) -> ndarray:
    rows, columns = x.mT.shape[:-3:-1]
    k = max(-rows, min(operator.index(k), columns))
    mask = keeps(arange(columns, device=x.device), arange(k, k + rows, device=x.device)[:, None])
    return _maths.where(mask, x, x.dtype.type(0))


def tril(x: Any, /, k: int = 0) -> ndarray:
    return _triangle(array_of(x), k, _maths.less_equal)


def triu(x: Any, /, k: int = 0) -> ndarray:
    return _triangle(array_of(x), k, _maths.greater_equal)


def diff(x: Any, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> ndarray:
    if n < 0:
        raise ValueError(f"the order of a difference cannot be {n}")
    result = array_of(x)
    axis = normalize_axis_index(axis, result.ndim)
    if n > 0 and (prepend is not None or append is not None):
        edge = *result.shape[:axis], 1, *result.shape[axis + 1 :]
        parts = arrays_of(*(it for it in (prepend, result, append) if it is not None))
        result = concatenate([it if it.ndim else broadcast_to(it, edge) for it in parts], axis)
    subtract = _maths.not_equal if result.dtype == BOOL else _maths.subtract
    for _ in range(min(n, result.shape[axis])):
        result = subtract(result[along(axis, slice(1, None))], result[along(axis, slice(-1))])
    return result

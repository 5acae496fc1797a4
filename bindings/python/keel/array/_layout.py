"""Shapes and strides. Strides and offsets count elements."""

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Sequence[SupportsIndex]


def as_tuple(given: Any, *more: SupportsIndex) -> Shape:
    """Python's own integers, which cannot overflow."""
    listed = given if isinstance(given, Sequence) or np.ndim(given) > 0 else (given,)
    return tuple(map(operator.index, (*listed, *more)))


def dense_strides(shape: Shape) -> Shape:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


def is_dense(shape: Shape, strides: Shape) -> bool:
    dense = dense_strides(shape)
    return (
        strides == dense
        or 0 in shape
        or all(size == 1 or a == b for size, a, b in zip(shape, strides, dense, strict=True))
    )


def bounds(shape: Shape, strides: Shape) -> tuple[int, int]:
    """The lowest offset from the first element, and one past the highest."""
    if 0 in shape:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(it for it in reaches if it < 0), 1 + sum(it for it in reaches if it > 0)


def broadcast_strides(shape: Shape, strides: Shape, target: Shape) -> Shape:
    if shape == target:
        return strides
    added = len(target) - len(shape)
    if added < 0 or any(a not in (1, b) for a, b in zip(shape, target[added:], strict=True)):
        raise ValueError(f"cannot broadcast the shape {shape} to {target}")
    return (0,) * added + tuple(0 if n == 1 else s for n, s in zip(shape, strides, strict=True))


def collapse(
    shape: Sequence[int], strides: Sequence[Sequence[int]]
) -> tuple[list[int], list[list[int]]]:
    """The fewest axes, but one at least, that visit each operand's elements in the same order."""
    sizes: list[int] = []
    merged: list[list[int]] = [[] for _ in strides]
    pairs = list(zip(strides, merged, strict=True))
    for axis, size in enumerate(shape):
        if size == 1:
            continue
        if sizes and all(new[-1] == old[axis] * size for old, new in pairs):
            size *= sizes.pop()
            for new in merged:
                new.pop()
        sizes.append(size)
        for old, new in pairs:
            new.append(old[axis])
    return (sizes, merged) if sizes else ([1], [[1] for _ in strides])


def resolve_shape(wanted: Shape, size: int) -> Shape:
    """Fills in a -1."""
    known = math.prod(it for it in wanted if it != -1)
    shape = wanted
    if wanted.count(-1) == 1 and known > 0:
        shape = tuple(size // known if it == -1 else it for it in wanted)
    if math.prod(shape) != size or any(it < 0 for it in shape):
        raise ValueError(f"cannot reshape an array of size {size} into the shape {wanted}")
    return shape


def reshaped_strides(shape: Shape, strides: Shape, wanted: Shape) -> Shape | None:
    """None if the elements would have to move."""
    if is_dense(shape, strides):
        return dense_strides(wanted)
    sizes, (steps,) = collapse(shape, [strides])
    result, left, step = [], 1, 1
    for size in reversed(wanted):
        if left == 1 and sizes:
            left, step = sizes.pop(), steps.pop()
        if left % size:
            return None
        result.append(step)
        left, step = left // size, step * size
    return tuple(reversed(result))


def _is_integer(part: Any) -> bool:
    if isinstance(getattr(part, "dtype", None), np.dtype):
        return part.dtype.kind in "iu" and not part.ndim
    return hasattr(part, "__index__") and not isinstance(part, bool) and np.ndim(part) == 0


def index(shape: Shape, strides: Shape, key: Any) -> tuple[Shape, Shape, int]:
    """NumPy's basic indexing. Gives a shape, its strides and an offset."""
    parts = list(key) if isinstance(key, tuple) else [key]
    ellipses = [place for place, part in enumerate(parts) if part is Ellipsis]
    spare = len(shape) - sum(part is not None and part is not Ellipsis for part in parts)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one ellipsis")
    if spare < 0:
        raise IndexError(f"too many indices for an array of {len(shape)} dimensions")
    place = ellipses[0] if ellipses else len(parts)
    parts[place : place + 1] = [slice(None)] * spare

    axes, offset = [], 0
    source = enumerate(zip(shape, strides, strict=True))
    for part in parts:
        if part is None:
            axes.append((1, 0))
            continue
        axis, (size, stride) = next(source)
        if isinstance(part, slice):
            taken = range(size)[part]
            axes.append((len(taken), stride * taken.step if len(taken) > 1 else stride))
            offset += stride * taken.start if taken else 0
        elif not _is_integer(part):
            raise IndexError(
                f"only integers, slices, ... and None can be indices, not {type(part)}"
            )
        elif -size <= (position := operator.index(part)) < size:
            offset += stride * (position % size)
        else:
            raise IndexError(f"index {position} is out of bounds for axis {axis} with size {size}")
    return tuple(size for size, _ in axes), tuple(stride for _, stride in axes), offset

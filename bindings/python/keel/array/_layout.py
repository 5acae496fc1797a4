"""Shapes and strides. Strides and offsets count elements."""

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


def checked_shape(given: ShapeLike) -> Shape:
    shape = as_tuple(given)
    if any(size < 0 for size in shape):
        raise ValueError(f"the shape {shape} has a negative size")
    return shape


def along(axis: int, part: Any) -> tuple[Any, ...]:
    """The index that applies `part` to one axis, and gives a view."""
    return *[slice(None)] * axis, part, ...

"""Random numbers that are made on the device, with the names of numpy.random.

A seed gives the same integers and uniform numbers on every device, but not those of NumPy. The
generator's counter is in device memory, so each replay of a captured graph draws new numbers.
"""

from __future__ import annotations

import math
import operator
import os
import threading
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .. import _keel
from ._context import Context, DeviceLike, context_of
from ._creation import asarray, frombuffer
from ._dtypes import BITS, BOOL, SINGLE, DType, storable
from ._indexing import pick
from ._layout import ShapeLike, checked_shape
from ._maths import log1p, minimum
from ._ndarray import allocate, ndarray
from ._reductions import cumulative_sum
from ._sorting import argsort, searchsorted

__all__ = [
    "Generator", "choice", "default_rng", "exponential", "normal", "permutation", "rand", "randint",
    "randn", "random", "seed", "shuffle", "standard_normal", "uniform",
]  # fmt: skip

Size = ShapeLike | None

_INTEGERS, _UNIFORM, _NORMAL = range(3)  # keel_distribution_t


def _size_for(size: Size, *parameters: Any) -> ShapeLike:
    return np.broadcast_shapes(*map(np.shape, parameters)) if size is None else size


class Generator:
    """Make one with `default_rng`."""

    def __init__(self, seed: Any = None, device: DeviceLike = None) -> None:
        self._context = context_of(device)
        self._lock = threading.Lock()  # A draw and the counter's step are two kernels.
        # Not through the arrays' queue, where a capture would reset the state in each replay.
        state = self._context.device.allocate(2 * BITS.itemsize)
        self._context.device.queue().write(
            state, np.random.SeedSequence(seed).generate_state(2, np.uint64)
        )
        self._state = frombuffer(state, BITS)

    def _draw(self, distribution: int, size: Size, dtype: DType, **bounds: int) -> ndarray:
        if dtype.kind not in ("biu" if distribution == _INTEGERS else "f"):
            raise TypeError(f"this distribution has no numbers of the type {dtype}")
        result = allocate(self._context, () if size is None else checked_shape(size), dtype)
        desc = {"distribution": distribution, "state": self._state, **bounds}
        with self._lock:
            self._context.run(_keel.array_random, desc, result)
        return result

    def random(self, size: Size = None, dtype: DTypeLike = float) -> ndarray:
        return self._draw(_UNIFORM, size, storable(dtype))

    def standard_normal(self, size: Size = None, dtype: DTypeLike = float) -> ndarray:
        return self._draw(_NORMAL, size, storable(dtype))

    def uniform(
        self, low: Any = 0.0, high: Any = 1.0, size: Size = None, dtype: DTypeLike = float
    ) -> ndarray:
        drawn = self.random(_size_for(size, low, high), dtype)
        wide = np.promote_types(drawn.dtype, SINGLE)  # The range could overflow a narrower type.
        low, high = (
            it.astype(wide, copy=False) if isinstance(it, ndarray) else np.asarray(it, wide)
            for it in (low, high)
        )
        result = drawn.astype(wide, copy=False)
        result *= high - low
        result += low
        return result.astype(drawn.dtype, copy=False)

    def normal(
        self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None, dtype: DTypeLike = float
    ) -> ndarray:
        result = self.standard_normal(_size_for(size, loc, scale), dtype)
        result *= _checked_scale(scale)
        result += loc
        return result

    def exponential(self, scale: Any = 1.0, size: Size = None, dtype: DTypeLike = float) -> ndarray:
        result = -log1p(-self.random(_size_for(size, scale), dtype))
        result *= _checked_scale(scale)
        return result

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Size = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> ndarray:
        low, high = map(operator.index, (0, low) if high is None else (low, high))
        dtype, end = storable(dtype), high + endpoint
        least, most = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not least <= low < end <= most + 1:
            raise ValueError(f"{low} to {end - 1} is not a range of {dtype}")
        return self._draw(_INTEGERS, size, dtype, lowest=low % 2**64, range=(end - low) % 2**64)

    def _order(self, count: int) -> ndarray:
        return argsort(self._draw(_INTEGERS, count, BITS))

    def permutation(self, x: Any, axis: int = 0) -> ndarray:
        if np.ndim(x) == 0:
            return self._order(operator.index(x))
        array = asarray(x, device=self._context.device)
        axis = normalize_axis_index(axis, array.ndim)
        return pick(array, self._order(array.shape[axis]), axis)

    def shuffle(self, x: ndarray, axis: int = 0) -> None:
        if not isinstance(x, ndarray | np.ndarray) or x.ndim == 0:
            raise TypeError("only an array with an axis can be shuffled in place: use permutation")
        x[...] = self.permutation(x, axis)

    def choice(self, a: Any, size: Size = None, replace: bool = True, p: Any = None) -> ndarray:
        """From the first axis of an array, or from as many integers as `a` says."""
        device = self._context.device
        array = asarray(a, device=device) if np.ndim(a) else None
        count = operator.index(a) if array is None else len(array)
        shape = () if size is None else checked_shape(size)
        wanted, possible = math.prod(shape), count
        if p is not None:
            p = asarray(p, device=device)
            if p.shape != (count,) or not (p >= 0).all() or abs(float(p.sum()) - 1) > 1e-3:
                raise ValueError(f"p must be {count} probabilities whose sum is 1")
            possible = int((p > 0).sum())
        if possible < (min(wanted, 1) if replace else wanted):
            raise ValueError(f"cannot take {wanted} samples from {possible} elements")
        if p is None and replace:
            chosen = self.integers(max(count, 1), size=shape)
        elif replace:
            ends = cumulative_sum(p, dtype=float if self._context.has_doubles else np.float32)
            places = self.random(shape, ends.dtype) * ends[-1]
            chosen = minimum(searchsorted(ends, places, "right"), count - 1)
        else:  # The winners of a race in which each element's speed is its probability.
            order = self._order(count) if p is None else argsort(self.exponential(size=count) / p)
            chosen = order[:wanted].reshape(shape)
        return chosen if array is None else pick(array, chosen)


def _checked_scale(scale: Any) -> Any:
    if not isinstance(scale, ndarray) and np.any(np.less(scale, 0)):
        raise ValueError(f"the scale cannot be negative, as {scale} is")
    return scale


def default_rng(seed: Any = None, *, device: DeviceLike = None) -> Generator:
    return seed if isinstance(seed, Generator) else Generator(seed, device)


# The functions below draw from one generator for each device.
_generators: dict[Context, Generator] = {}
os.register_at_fork(after_in_child=_generators.clear)


def _shared() -> Generator:
    context = context_of(None)
    return _generators.get(context) or _generators.setdefault(context, Generator())


def seed(seed: Any = None) -> None:
    """For the default device."""
    _generators[context_of(None)] = Generator(seed)


def _of_shared(name: str) -> Any:
    def function(*arguments: Any, **options: Any) -> Any:
        return getattr(_shared(), name)(*arguments, **options)

    function.__doc__ = f"As Generator.{name}, on the default device."
    return function


random, standard_normal = _of_shared("random"), _of_shared("standard_normal")
uniform, normal, exponential = map(_of_shared, ("uniform", "normal", "exponential"))
randint, permutation = _of_shared("integers"), _of_shared("permutation")
shuffle, choice = _of_shared("shuffle"), _of_shared("choice")


def rand(*shape: int, dtype: DTypeLike = float) -> ndarray:
    return _shared().random(shape, dtype)


def randn(*shape: int, dtype: DTypeLike = float) -> ndarray:
    return _shared().standard_normal(shape, dtype)

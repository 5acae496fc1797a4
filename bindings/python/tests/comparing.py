"""Compares keel.array with NumPy."""

from collections.abc import Callable
from typing import Any

import keel.array as ka
import numpy as np
from numpy.typing import DTypeLike, NDArray

SHAPES = [(), (0,), (1,), (3, 0, 2), (7,), (1025,), (5, 1, 3), (33, 67)]
SPECIAL = np.array([0, -0.0, 1, -1, 0.5, -2.5, 3.5, 7, 1e-3, np.inf, -np.inf, np.nan], "f4")


def sample(shape: Any, dtype: DTypeLike = "f4", seed: int = 0) -> NDArray[Any]:
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "c":
        parts = random.uniform(-2, 2, shape), random.uniform(-2, 2, shape)
        return np.asarray(parts[0] + 1j * parts[1], dtype)
    if np.dtype(dtype).kind == "f":
        return np.asarray(random.uniform(-2, 2, shape), dtype)
    return np.asarray(random.integers(-9, 10, shape)).astype(dtype)


def whole_numbers(shape: Any, seed: int = 0) -> NDArray[Any]:
    """Floats whose sums are exact in any order."""
    return sample(shape, "i4", seed).astype("f4")


def check(got: Any, wanted: Any, tolerance: float = 0) -> None:
    if isinstance(wanted, tuple | list):
        for part, wanted_part in zip(got, wanted, strict=True):
            check(part, wanted_part, tolerance)
        return
    assert isinstance(got, ka.ndarray)
    if tolerance:
        np.testing.assert_allclose(got.get(), np.asarray(wanted), tolerance, tolerance, strict=True)
    else:
        np.testing.assert_array_equal(got.get(), np.asarray(wanted), strict=True)


def compare(function: Callable[..., Any], *hosts: NDArray[Any], tolerance: float = 0) -> None:
    """`function` takes the module and then the arrays."""
    check(function(ka, *map(ka.asarray, hosts)), function(np, *hosts), tolerance)

"""Pins another library's host memory, so that kernels can work on it in place.

CUDA and HIP look up the memory of every copy in the process, and fail one whose range is pinned
only in part. So on their devices Keel pins the whole allocation that an array lies in, or nothing.
"""

import array
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._buffers import Buffer
from .._devices import Device


def _bytes_of(host: NDArray[Any]) -> NDArray[np.uint8]:
    """All from its lowest byte to its highest."""
    low, high = np.lib.array_utils.byte_bounds(host)
    upwards: Any = (*(slice(None, None, -1 if step < 0 else 1) for step in host.strides), ...)
    count = (high - low) // host.itemsize
    return np.lib.stride_tricks.as_strided(host[upwards], (count,), (host.itemsize,)).view(np.uint8)


def _allocation_of(source: Any) -> NDArray[np.uint8] | None:
    """None if it cannot be told where the allocation starts and ends."""
    while source is not None:
        if isinstance(source, np.ndarray) and source.flags.owndata:
            return None if source.dtype.hasobject else _bytes_of(source)
        if isinstance(source, bytearray | array.array | mmap.mmap):
            return np.frombuffer(source, np.uint8)
        if hasattr(source, "untyped_storage"):  # PyTorch can resize only what it has allocated.
            storage = source.untyped_storage()
            if not storage.resizable():
                return None
            return np.from_dlpack(source.new_empty(0).byte().set_(storage)).view(np.uint8)
        source = source.obj if isinstance(source, memoryview) else getattr(source, "base", None)
    return None


def pin(device: Device, source: Any, host: NDArray[Any], is_pinned: bool) -> Buffer:
    """A buffer from the lowest to the highest byte of `host`, which is NumPy's view of `source`."""
    span = _bytes_of(host)
    if is_pinned or device["driver"] not in ("cuda", "hsa"):
        return device.register(span)
    whole = _allocation_of(source)
    if whole is None:
        raise BufferError(
            "the memory may be part of a larger array, whose copies would fail if only that part "
            "were pinned. To pin it all the same, use Device.register"
        )
    return device.register(whole).view(span.ctypes.data - whole.ctypes.data, span.nbytes)

"""What the array API standard lets a library ask about this namespace."""

from typing import Any

import numpy as np

from .. import _devices
from .._devices import Device
from ._context import DeviceLike, context_of
from ._dtypes import DTYPES, HALF, DType, real_of


class Info:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        return _devices.device()

    def devices(self) -> tuple[Device, ...]:
        return tuple(_devices.devices())

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        context_of(device)  # Refuses one that is not there.
        names = "real floating", "complex floating", "integral", "indexing"
        return dict(zip(names, map(np.dtype, (float, complex, np.int64, np.int64)), strict=True))

    def dtypes(self, *, device: DeviceLike = None, kind: Any = None) -> dict[str, DType]:
        """Those of the standard, which lacks float16, that the device can compute with."""
        has_doubles = context_of(device).has_doubles
        return {
            it.name: it
            for it in DTYPES[1:]
            if it != HALF
            and (has_doubles or real_of(it) != np.float64)
            and (kind is None or np.isdtype(it, kind))
        }


def __array_namespace_info__() -> Info:
    return Info()

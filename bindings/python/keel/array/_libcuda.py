"""Three questions for the CUDA driver that Keel's API has no call for. Keel has loaded it."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from functools import cache

from .._devices import Device
from .._errors import InternalError, OutOfMemoryError, UnsupportedError

_API_VERSION = 12000
_DEVICE_ORDINAL = 9  # CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
_OUT_OF_MEMORY = 2  # CUDA_ERROR_OUT_OF_MEMORY
_RELAXED = 2  # CU_STREAM_CAPTURE_MODE_RELAXED


@cache
def _function(name: str) -> Callable[..., int]:
    address = ctypes.c_void_p()
    ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2(
        name.encode(), ctypes.byref(address), _API_VERSION, ctypes.c_uint64(0), None
    )
    if not address.value:
        raise UnsupportedError(f"the CUDA driver lacks {name}")
    return ctypes.CFUNCTYPE(ctypes.c_int)(address.value)


def _call(name: str, *arguments: object) -> None:
    if result := _function(name)(*arguments):
        kind = OutOfMemoryError if result == _OUT_OF_MEMORY else InternalError
        raise kind(f"{name} gave CUDA's error {result}")


def ordinal_of(address: int) -> int | None:
    """The GPU that has this memory, or None if CUDA does not know it."""
    ordinal = ctypes.c_int()
    ask = _function("cuPointerGetAttribute")
    failed = ask(ctypes.byref(ordinal), _DEVICE_ORDINAL, ctypes.c_uint64(address))
    return None if failed else ordinal.value


@contextlib.contextmanager
def _in_context_of(device: Device) -> Iterator[None]:
    _call("cuCtxPushCurrent", ctypes.c_void_p(device.native()[0]))
    try:
        yield
    finally:
        _call("cuCtxPopCurrent", ctypes.byref(ctypes.c_void_p()))


def is_capturing(device: Device, stream: int) -> bool:
    """Whether what is put on the stream goes into a CUDA graph."""
    status = ctypes.c_int()
    with _in_context_of(device):
        _call("cuStreamIsCapturing", ctypes.c_void_p(stream), ctypes.byref(status))
    return status.value != 0


def wait_for_all_streams(device: Device) -> None:
    """Blocks until the work that is on the device now has ended. Call it on a thread of its own.

    cuCtxSynchronize would spoil any graph capture in the process. Freeing memory waits likewise,
    and a thread in relaxed mode may do that during a capture.
    """
    _call("cuThreadExchangeStreamCaptureMode", ctypes.byref(ctypes.c_int(_RELAXED)))
    with _in_context_of(device):
        address = ctypes.c_uint64()
        # Of this size it is a block of its own, which the driver must unmap.
        _call("cuMemAlloc", ctypes.byref(address), ctypes.c_size_t(2 << 20))
        _call("cuMemFree", address)

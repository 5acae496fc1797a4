"""Orders the arrays' work with HIP's, if another library has loaded it. The host does the waiting.

HIP's streams lie on hardware queues that it does not give out, and it numbers its GPUs by itself.
"""

import contextlib
import ctypes
import os
from collections.abc import Callable, Iterator
from typing import TypeVar

from .. import _devices
from .._devices import Device
from .._errors import InternalError, OutOfMemoryError

_Result = TypeVar("_Result")

_OUT_OF_MEMORY = 2  # hipErrorOutOfMemory
_NON_BLOCKING = 1  # hipStreamNonBlocking
_RELAXED = 2  # hipStreamCaptureModeRelaxed
_streams: dict[int, ctypes.c_void_p] = {}  # Keel's own, by GPU. Making one takes milliseconds.
_found: ctypes.CDLL | None = None


def _library() -> ctypes.CDLL | None:
    """Only success is remembered, since HIP may be loaded later."""
    global _found
    for version in (".7", ".6", ".5", ""):
        if _found is None:
            with contextlib.suppress(OSError):
                _found = ctypes.CDLL(f"libamdhip64.so{version}", os.RTLD_NOLOAD)
    return _found


def is_loaded() -> bool:
    return _library() is not None


def _call(name: str, *arguments: object) -> None:
    if result := getattr(_library(), name)(*arguments):
        kind = OutOfMemoryError if result == _OUT_OF_MEMORY else InternalError
        raise kind(f"{name} gave HIP's error {result}")


def _number(name: str) -> int:
    number = ctypes.c_int()
    _call(name, ctypes.byref(number))
    return number.value


def _physical_id(ordinal: int) -> str:
    address = ctypes.create_string_buffer(32)
    _call("hipDeviceGetPCIBusId", address, len(address), ordinal)
    return "pci:" + address.value.decode().lower()


def device_of(ordinal: int) -> Device:
    if is_loaded():
        wanted = _physical_id(ordinal)
        for device in _devices.devices():
            if device["driver"] == "hsa" and device["physical_id"] == wanted:
                return device
    return _devices.device(f"hsa:{ordinal}")  # Or says why there is none.


def ordinal_of(device: Device) -> int:
    if not is_loaded():
        return int(device.id.rpartition(":")[2])
    for ordinal in range(_number("hipGetDeviceCount")):
        if _physical_id(ordinal) == device["physical_id"]:
            return ordinal
    raise BufferError(f"HIP does not see {device.id}. Check HIP_VISIBLE_DEVICES")


@contextlib.contextmanager
def _current(ordinal: int) -> Iterator[None]:
    before = _number("hipGetDevice")
    _call("hipSetDevice", ordinal)
    try:
        yield
    finally:
        _call("hipSetDevice", before)


def after_producer(ordinal: int, ask: Callable[[int | None], _Result]) -> _Result:
    """Gives `ask` a stream for the producer to order its work before, and waits for that stream."""
    if not is_loaded():
        return ask(None)
    if ordinal not in _streams:
        stream = ctypes.c_void_p()
        with _current(ordinal):
            _call("hipStreamCreateWithFlags", ctypes.byref(stream), _NON_BLOCKING)
        _streams[ordinal] = stream
    result = ask(_streams[ordinal].value)
    _call("hipStreamSynchronize", _streams[ordinal])
    return result


def wait_for_all_streams(device: Device) -> None:
    """For a thread of Keel's own, which must not spoil another thread's capture of a graph."""
    _call("hipThreadExchangeStreamCaptureMode", ctypes.byref(ctypes.c_int(_RELAXED)))
    with _current(ordinal_of(device)):
        _call("hipDeviceSynchronize")

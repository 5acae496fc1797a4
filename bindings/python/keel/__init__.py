"""One API for CUDA, HSA, OpenCL and Vulkan. `keel.array`, which needs NumPy, has arrays on it."""

import atexit
from pathlib import Path

from . import _errors, _exit, _keel, _lifetimes
from ._buffers import Buffer, MemoryKind, Pool, PoolStatistics, SharedMemory
from ._code_objects import Code, CodeObject, Constant, Image
from ._compile import Bundle, compile
from ._devices import Capability, Device, Driver, Instance, device, devices, drivers
from ._errors import (
    AbortedError,
    AssertFailedError,
    BadCodeObjectError,
    CancelledError,
    CompileError,
    DeviceLostError,
    Error,
    ForkedError,
    InputOutputError,
    InternalError,
    InvalidArgumentError,
    NotFoundError,
    OutOfMemoryError,
    QueueFullError,
    ShutDownError,
    TimedOutError,
    UnavailableError,
    UnsupportedError,
    WrongTargetError,
)
from ._graphs import Graph
from ._handles import set_label
from ._modules import Kernel, KernelInfo, Module, Parameter
from ._operations import Binding, Local
from ._queues import Queue, QueueStatistics, Timestamp
from ._signals import Point, Signal, Waiter, wait_all, wait_any

__all__ = [
    "AbortedError",
    "AssertFailedError",
    "BadCodeObjectError",
    "Binding",
    "Buffer",
    "Bundle",
    "CancelledError",
    "Capability",
    "Code",
    "CodeObject",
    "CompileError",
    "Constant",
    "Device",
    "DeviceLostError",
    "Driver",
    "Error",
    "ForkedError",
    "Graph",
    "Image",
    "InputOutputError",
    "Instance",
    "InternalError",
    "InvalidArgumentError",
    "Kernel",
    "KernelInfo",
    "Local",
    "MemoryKind",
    "Module",
    "NotFoundError",
    "OutOfMemoryError",
    "Parameter",
    "Point",
    "Pool",
    "PoolStatistics",
    "Queue",
    "QueueFullError",
    "QueueStatistics",
    "SharedMemory",
    "ShutDownError",
    "Signal",
    "TimedOutError",
    "Timestamp",
    "UnavailableError",
    "UnsupportedError",
    "Waiter",
    "WrongTargetError",
    "compile",
    "device",
    "devices",
    "drivers",
    "package_folder",
    "set_label",
    "wait_all",
    "wait_any",
]

_version = _keel.version()
__version__ = f"{_version // 1000000}.{_version // 1000 % 1000}.{_version % 1000}"


def package_folder() -> Path:
    """Where Keel's libraries and include/keel are, for extensions that share them."""
    return Path(__file__).parent


_keel.set_hooks(_errors.make_error, _lifetimes.reclaim, Point)
atexit.register(_exit.LastHandler())
